// Diffusion by alternating directions: each half step is implicit along one
// axis, and solves its tridiagonal systems by elimination. The border stays
// at 1.

#define N 1000
#define STEPS 100

void adi(double u[N][N], double v[N][N], double p[N][N], double q[N][N]) {
  const double r = 0.5 * N * N / STEPS;
  for (int t = 0; t < STEPS; t++) {
    for (int x = 1; x < N - 1; x++) {
      v[0][x] = v[N - 1][x] = 1;
      p[x][0] = 0;
      q[x][0] = v[0][x];
      for (int y = 1; y < N - 1; y++) {
        double pivot = 1 + 2 * r - r * p[x][y - 1];
        p[x][y] = r / pivot;
        q[x][y] = (r * (u[y][x - 1] + u[y][x + 1]) + (1 - 2 * r) * u[y][x] +
                   r * q[x][y - 1]) /
                  pivot;
      }
      for (int y = N - 2; y > 0; y--)
        v[y][x] = p[x][y] * v[y + 1][x] + q[x][y];
    }
    for (int y = 1; y < N - 1; y++) {
      u[y][0] = u[y][N - 1] = 1;
      p[y][0] = 0;
      q[y][0] = u[y][0];
      for (int x = 1; x < N - 1; x++) {
        double pivot = 1 + 2 * r - r * p[y][x - 1];
        p[y][x] = r / pivot;
        q[y][x] = (r * (v[y - 1][x] + v[y + 1][x]) + (1 - 2 * r) * v[y][x] +
                   r * q[y][x - 1]) /
                  pivot;
      }
      for (int x = N - 2; x > 0; x--)
        u[y][x] = p[y][x] * u[y][x + 1] + q[y][x];
    }
  }
}
