// Deriche's smoothing filter: a second-order recursion each way along the rows,
// and then along the columns.
#include <math.h>

#define H 4096
#define W 2160

void deriche(float alpha, float in[H][W], float out[H][W], float causal[H][W],
             float anticausal[H][W]) {
  float e = expf(-alpha);
  float scale = (1 - e) * (1 - e) / (1 + 2 * alpha * e - e * e);
  float a1 = scale, a2 = scale * e * (alpha - 1), a3 = scale * e * (alpha + 1);
  float a4 = -scale * e * e, b1 = 2 * e, b2 = -e * e;
  for (int i = 0; i < H; i++) {
    float x1 = 0, y1 = 0, y2 = 0;
    for (int j = 0; j < W; j++) {
      causal[i][j] = a1 * in[i][j] + a2 * x1 + b1 * y1 + b2 * y2;
      x1 = in[i][j];
      y2 = y1;
      y1 = causal[i][j];
    }
    float x2 = x1 = y1 = y2 = 0;
    for (int j = W - 1; j >= 0; j--) {
      anticausal[i][j] = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2;
      x2 = x1;
      x1 = in[i][j];
      y2 = y1;
      y1 = anticausal[i][j];
    }
    for (int j = 0; j < W; j++)
      out[i][j] = causal[i][j] + anticausal[i][j];
  }
  for (int j = 0; j < W; j++) {
    float x1 = 0, y1 = 0, y2 = 0;
    for (int i = 0; i < H; i++) {
      causal[i][j] = a1 * out[i][j] + a2 * x1 + b1 * y1 + b2 * y2;
      x1 = out[i][j];
      y2 = y1;
      y1 = causal[i][j];
    }
    float x2 = x1 = y1 = y2 = 0;
    for (int i = H - 1; i >= 0; i--) {
      anticausal[i][j] = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2;
      x2 = x1;
      x1 = out[i][j];
      y2 = y1;
      y1 = anticausal[i][j];
    }
  }
  for (int i = 0; i < H; i++)
    for (int j = 0; j < W; j++)
      out[i][j] = causal[i][j] + anticausal[i][j];
}
