// The float network of data/mlp.f32: reading it, and running it on the host.
#ifndef RADDLE_EXAMPLES_MLP_H
#define RADDLE_EXAMPLES_MLP_H

#include <math.h>

#include "digits.h"

enum { LAYERS = 3, WIDEST = 128 };
static const int WIDTHS[LAYERS + 1] = {PIXELS, WIDEST, 64, CLASSES};

// Layer i has WIDTHS[i + 1] rows of WIDTHS[i] weights.
typedef struct {
  float w[LAYERS][WIDEST * WIDEST], bias[LAYERS][WIDEST];
} Mlp;

// Fills `mlp`, or ends the program with one line that says what is wrong with the file.
static inline void read_mlp(const char *path, Mlp *mlp) {
  FILE *file = fopen(path, "rb");
  int whole = file != NULL;
  for (int layer = 0; whole && layer < LAYERS; layer++) {
    const size_t k = WIDTHS[layer], n = WIDTHS[layer + 1];
    whole = fread(mlp->w[layer], sizeof(float), n * k, file) == n * k &&
            fread(mlp->bias[layer], sizeof(float), n, file) == n;
  }
  if (!whole || getc(file) != EOF) {
    fprintf(stderr, "error: cannot read %s: %s\n", path,
            !file || ferror(file) ? strerror(errno) : "it is not the size of the network");
    exit(EXIT_FAILURE);
  }
  fclose(file);
}

static inline int winner(const float logits[CLASSES]) {
  int best = 0;
  for (int label = 1; label < CLASSES; label++) {
    if (logits[label] > logits[best]) best = label;
  }
  return best;
}

// Returns the image's digit, and raises `greatest[i]` to the greatest input of layer i.
static inline int classify(const Mlp *mlp, const uint8_t pixels[PIXELS], float greatest[LAYERS]) {
  float x[WIDEST], y[WIDEST];
  for (int pixel = 0; pixel < PIXELS; pixel++) x[pixel] = (float)pixels[pixel] / DARKEST;
  for (int layer = 0; layer < LAYERS; layer++) {
    const int k = WIDTHS[layer], n = WIDTHS[layer + 1];
    for (int i = 0; i < k; i++) greatest[layer] = fmaxf(greatest[layer], x[i]);
    for (int j = 0; j < n; j++) {
      y[j] = mlp->bias[layer][j];
      for (int i = 0; i < k; i++) y[j] += mlp->w[layer][j * k + i] * x[i];
    }
    for (int j = 0; j < n; j++) x[j] = fmaxf(y[j], 0);
  }
  return winner(y);
}

#endif
