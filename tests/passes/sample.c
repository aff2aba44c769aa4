// Code on which the choices of passes act. Define F(name) before each inclusion.
// tests/stored/3/passes.json was tuned on this file and main.c, so only add functions.
#ifndef F
#define F(name) name
#endif
#ifndef SAMPLE_TYPES
#define SAMPLE_TYPES
struct node {
  struct node *next;
  int key, count;
  short marks[6];
  char name[8];
};
int sink(int);
int sink4(int, int, int, int);
extern int table[64], limit;
#endif

int F(scan)(const unsigned char *text, int length, int *out) {
  int state = 0, total = 0, depth = 0;
  for (int i = 0; i < length; i++) {
    switch (text[i] % 11) {
    case 0: depth++; total += sink(1000 + depth); break;
    case 1: if (--depth < 0) return -1; break;
    case 2: state = sink4(state, 300, i, depth); break;
    case 3: out[depth & 7] = total; continue;
    case 4: total ^= table[i & 63]; state = 2; break;
    case 5: if (state > 2 && total & 1) total = sink(total); break;
    case 7: state = 0; break;
    default: total += state * 3;
    }
    if (state == 2) out[i & 7] += sink4(0, 300, total, limit);
  }
  return total + depth;
}

int F(blend)(int *a, const short *b, const char *c, int rows, int columns) {
  int sum = 0;
  for (int y = 0; y < rows; y++)
    for (int x = 1; x < columns; x++) {
      int at = y * columns + x, mixed = a[at - 1] * b[x] + c[y + 2] - limit;
      if (mixed > 0x12345) mixed = sink(mixed - 0x12345);
      else if (mixed < -77) sum += b[x + 1] & 0x12345;
      a[at] = mixed;
      sum += table[(x + y) & 63];
    }
  return sum;
}

int F(find)(struct node *list, int key, int flags) {
  if (!list) return 0;
  int scaled = key * flags + 9, seen = 0;
  struct node *at = list;
  while (at && at->key != key) {
    seen += at->marks[seen & 3];
    at = at->next;
  }
  if (!at) return flags & 4 ? sink(scaled) : -2;
  if (flags & 1) {
    at->count = list->count * 5 + seen;
    at->name[1] = sink4(key, seen, 1, at->marks[2]);
  } else {
    at->count = list->count * 5 + key;
    at->name[1] = sink4(key, seen, 2, at->marks[2]);
  }
  if (flags & 1 && seen > limit) sink(at->name[2]);
  return at->count > 3 ? at->count : sink(scaled + at->count);
}

int F(crowded)(int a, int b, int c, int d) {
  int e = sink(a), f = sink(b + e), g = sink(c ^ f), h = sink(d - g), i = table[1], j = table[2];
  int k = table[a & 7] + e, l = table[b & 7] * f, m = sink(i), n = sink(j);
  for (int turn = a & 3; turn < 5; turn++) {
    if (sink(turn) & 1) {
      e += f * g + sink4(h, i, j, k);
      l -= m;
    } else if (n++ & 2)
      g = sink4(l, m, n, a) + b;
    h ^= c + d;
  }
  return sink4(a + b + c + d, e + f + g + h, i + j + k, l + m + n);
}

__attribute__((noinline)) static int F(leaf)(int x) { return table[x & 63] * limit + 1; }

int F(leave)(int x, int y) {
  if (sink(x) > y) return F(leaf)(y);
  if (sink(y) & 1) return F(leaf)(x + y);
  return x;
}

unsigned F(mask)(unsigned long long *words, unsigned x, int y) {
  unsigned r = x & 0x7654321;
  words[0] += 0x123456789abcull;
  if (y > 3) {
    words[1] ^= 0x123456789abdull;
    r += (y ^ 0x7654321) + table[y + 4] + table[y + 5];
  }
  if (r & 8) words[2] &= 0x123456789abcull;
  return r | (y > 3 ? 0x7654321 : x);
}

void F(early)(int x) {
  if (x > 3) return;
  table[0] = sink(x) + sink(x + 1);
}

int F(twins)(int *p, int x, int y) {
  int r, later = p[9] + x;
  if (y > 5) {
    r = table[x & 15];
    sink(r + 1);
    p[0] = (sink(4) ^ y) * x;
  } else if (y > 2) {
    r = table[x & 15];
    sink4(r, 0, 0, 0);
    p[0] = (sink(7) ^ y) * x;
  } else if (x > 100) {
    return sink(later) * later;
  } else {
    return y ? 3 : x ? 5 : 9;
  }
  return p[x + 1] + p[x + 2] + p[x + 5] + r;
}

int F(walk)(const char *text, short *out, int step) {
  int count = 0;
  while (*text) {
    if (*text == ' ' || *text == '\t' || *text == '\n') break;
    out[count * 3] = *text;
    text += step;
    count++;
  }
  for (int i = 0; i < 10; i++) out[i + count] = out[2 * i + 1] + table[i + 3];
  return count;
}
