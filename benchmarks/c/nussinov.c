// The most pairs that each stretch of an RNA strand can fold into. Bases that
// pair add up to 3.

#define N 1500

static int larger(int a, int b) { return a > b ? a : b; }

void nussinov(char bases[N], int best[N][N]) {
  for (int i = N - 1; i >= 0; i--)
    for (int j = i + 1; j < N; j++) {
      int pair = j > i + 1 && bases[i] + bases[j] == 3;
      best[i][j] = larger(best[i][j], best[i + 1][j - 1] + pair);
      for (int k = i; k < j; k++)
        best[i][j] = larger(best[i][j], best[i][k] + best[k + 1][j]);
    }
}
