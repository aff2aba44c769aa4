# Read before the port's Makefile, so that it links one more object.
OBJ += build/aeabi.o
build/shared/libc/string0.o build/aeabi.o: CFLAGS += -fno-builtin -fno-lto
