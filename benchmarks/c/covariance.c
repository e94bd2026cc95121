// The sample covariances of the M columns of data, which is left centred.

#define N 1400
#define M 1200

void covariance(double data[N][M], double mean[M], double cov[M][M]) {
  for (int j = 0; j < M; j++) {
    mean[j] = 0;
    for (int n = 0; n < N; n++)
      mean[j] += data[n][j];
    mean[j] /= N;
  }
  for (int n = 0; n < N; n++)
    for (int j = 0; j < M; j++)
      data[n][j] -= mean[j];
  for (int i = 0; i < M; i++)
    for (int j = i; j < M; j++) {
      cov[i][j] = 0;
      for (int n = 0; n < N; n++)
        cov[i][j] += data[n][i] * data[n][j];
      cov[i][j] /= N - 1;
      cov[j][i] = cov[i][j];
    }
}
