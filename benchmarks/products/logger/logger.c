// A data logger: it reads its settings as YAML, writes its samples as YAML, and
// packs them.
#include "board.h"

#include <lz4.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>
#include <zlib.h>

enum { ROOM = 16384 };

static const char SETTINGS[] = "# Settings\n"
                               "name: \"pump \\u00e9\"\n"
                               "limits: &limits {low: -5, high: 90}\n"
                               "alarm: *limits\n"
                               "note: >\n"
                               "  folded\n"
                               "  text\n"
                               "samples: 500\n";

static unsigned char text[ROOM], packed[ROOM], unpacked[ROOM];

static int load(yaml_document_t *document, const void *input, size_t size) {
  yaml_parser_t parser;
  CHECK(yaml_parser_initialize(&parser));
  yaml_parser_set_input_string(&parser, input, size);
  int loaded = yaml_parser_load(&parser, document);
  yaml_parser_delete(&parser);
  return loaded;
}

static const char *scalar(const yaml_node_t *node) {
  CHECK(node->type == YAML_SCALAR_NODE);
  return (const char *)node->data.scalar.value;
}

static yaml_node_t *member(yaml_document_t *document, yaml_node_t *mapping,
                           const char *key) {
  CHECK(mapping->type == YAML_MAPPING_NODE);
  for (yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
       pair < mapping->data.mapping.pairs.top; ++pair)
    if (!strcmp(scalar(yaml_document_get_node(document, pair->key)), key))
      return yaml_document_get_node(document, pair->value);
  board_fail(key);
}

static int sample(int index) { return index * index % 97; }

// Returns the number of samples that the settings ask for.
static int read_settings(void) {
  yaml_document_t settings;
  CHECK(!load(&settings, "a: [1, 2", 8));
  CHECK(load(&settings, SETTINGS, strlen(SETTINGS)));
  yaml_node_t *root = yaml_document_get_root_node(&settings);
  CHECK(!strcmp(scalar(member(&settings, root, "name")), "pump \xc3\xa9"));
  CHECK(!strcmp(scalar(member(&settings, root, "note")), "folded text\n"));
  CHECK(atoi(scalar(
            member(&settings, member(&settings, root, "alarm"), "low"))) == -5);
  int samples = atoi(scalar(member(&settings, root, "samples")));
  yaml_document_delete(&settings);
  return samples;
}

// Returns the length of the log, which it leaves in `text`.
static size_t write_log(int samples) {
  yaml_document_t log;
  CHECK(yaml_document_initialize(&log, NULL, NULL, NULL, 1, 1));
  int list = yaml_document_add_sequence(&log, NULL, YAML_BLOCK_SEQUENCE_STYLE);
  for (int index = 0; index < samples; ++index) {
    char digits[12];
    snprintf(digits, sizeof digits, "%d", sample(index));
    int item = yaml_document_add_scalar(&log, NULL, (void *)digits, -1,
                                        YAML_ANY_SCALAR_STYLE);
    CHECK(yaml_document_append_sequence_item(&log, list, item));
  }
  yaml_emitter_t emitter;
  size_t size;
  CHECK(yaml_emitter_initialize(&emitter));
  yaml_emitter_set_output_string(&emitter, text, ROOM, &size);
  CHECK(yaml_emitter_dump(&emitter, &log) && yaml_emitter_close(&emitter));
  yaml_emitter_delete(&emitter);
  return size;
}

static void check_unpacked(size_t size, int samples) {
  yaml_document_t log;
  CHECK(load(&log, unpacked, size));
  yaml_node_t *list = yaml_document_get_root_node(&log);
  yaml_node_item_t *items = list->data.sequence.items.start;
  CHECK(list->data.sequence.items.top - items == samples);
  for (int index = 0; index < samples; ++index)
    CHECK(atoi(scalar(yaml_document_get_node(&log, items[index]))) ==
          sample(index));
  yaml_document_delete(&log);
  memset(unpacked, 0, ROOM);
}

void self_test(void) {
  CHECK(crc32(0, (const Bytef *)"123456789", 9) == 0xcbf43926);
  int samples = read_settings();
  CHECK(samples == 500);
  size_t size = write_log(samples);

  uLongf deflated = ROOM, inflated = ROOM;
  CHECK(compress2(packed, &deflated, text, size, 9) == Z_OK &&
        deflated < size / 4);
  CHECK(uncompress(unpacked, &inflated, packed, deflated) == Z_OK);
  check_unpacked(inflated, samples);
  packed[deflated / 2] ^= 1;
  CHECK(uncompress(unpacked, &inflated, packed, deflated) != Z_OK);

  int fast = LZ4_compress_default((char *)text, (char *)packed, size, ROOM);
  CHECK(fast > 0 && fast < size / 2);
  CHECK(LZ4_decompress_safe((char *)packed, (char *)unpacked, fast, ROOM) ==
        size);
  check_unpacked(size, samples);
}
