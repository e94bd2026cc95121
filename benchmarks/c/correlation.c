// Pearson's correlations of the M columns of data, which is left normalized.
#include <math.h>

#define N 1400
#define M 1200

void correlation(double data[N][M], double mean[M], double spread[M],
                 double corr[M][M]) {
  for (int j = 0; j < M; j++) {
    mean[j] = 0;
    for (int n = 0; n < N; n++)
      mean[j] += data[n][j];
    mean[j] /= N;
  }
  for (int j = 0; j < M; j++) {
    spread[j] = 0;
    for (int n = 0; n < N; n++)
      spread[j] += pow(data[n][j] - mean[j], 2);
    spread[j] = sqrt(spread[j] / N);
    if (spread[j] <= 0.1)
      spread[j] = 1;
  }
  for (int n = 0; n < N; n++)
    for (int j = 0; j < M; j++)
      data[n][j] = (data[n][j] - mean[j]) / (sqrt(N) * spread[j]);
  for (int i = 0; i < M; i++) {
    corr[i][i] = 1;
    for (int j = i + 1; j < M; j++) {
      corr[i][j] = 0;
      for (int n = 0; n < N; n++)
        corr[i][j] += data[n][i] * data[n][j];
      corr[j][i] = corr[i][j];
    }
  }
}
