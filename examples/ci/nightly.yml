# A GitHub Actions workflow for a C++ project that uses Google Benchmark. The runner has costctl, and
# keeps the store in its home folder. Hosted runners differ from night to night, so use your own.
name: Nightly benchmarks
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

jobs:
  benchmark:
    runs-on: [self-hosted, benchmarks]
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
      - name: Run
        run: |
          build/benchmarks --benchmark_repetitions=10 --benchmark_enable_random_interleaving \
            --benchmark_out=night.json
          costctl import night.json --label "$GITHUB_RUN_NUMBER.$GITHUB_RUN_ATTEMPT" --commit "$GITHUB_SHA"
      - name: Compare
        run: |
          costctl report --compare previous latest --output comparison.html
          costctl compare previous latest --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: comparison
          path: comparison.html
