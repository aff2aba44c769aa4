// Runs sample.c, and prints what comes out.
#include <stdio.h>

struct node {
  struct node *next;
  int key, count;
  short marks[6];
  char name[8];
};
int scan(const unsigned char *, int, int *), blend(int *, const short *, const char *, int, int);
int find(struct node *, int, int), crowded(int, int, int, int), leave(int, int);
unsigned mask(unsigned long long *, unsigned, int);

int table[64], limit;
static volatile unsigned state = 1;

__attribute__((noinline)) int sink(int x) { return (state = state * 69069 + x) >> 24; }
__attribute__((noinline)) int sink4(int a, int b, int c, int d) {
  return sink(a) + sink(b) - sink(c) + sink(d) * 2;
}

int main(void) {
  for (int turn = 0; turn < 40; turn++) {
    unsigned char text[32];
    short weights[32];
    int cells[64] = {0};
    unsigned long long words[3] = {turn, 1, ~0ull};
    struct node last = {0, turn & 1, 2, {1, 2, 3}}, first = {&last, 2, turn, {3, 1, 2}};
    limit = sink(turn);
    for (int i = 0; i < 32; i++) text[i] = table[i] = sink(i), weights[i] = sink(i) % 3 - 1;
    printf("%d ", scan(text, sink(0) & 31, cells));
    printf("%d ", blend(cells, weights, (char *)text, sink(0) & 7, sink(1) & 7));
    printf("%d ", find(turn % 9 ? &first : 0, turn & 3, sink(0)));
    printf("%d ", crowded(turn, limit, cells[1], 3));
    printf("%d ", leave(turn, sink(0)));
    printf("%u ", mask(words, state, sink(0) & 7));
    printf("%llu\n", words[0] + words[1] + words[2]);
  }
}
