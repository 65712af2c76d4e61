# Copy to .gitea/workflows/poolsync.yaml, or on Forgejo to .forgejo/workflows/poolsync.yaml.
name: poolsync
on: pull_request

jobs:
  review:
    runs-on: ubuntu-latest # a label of your runner
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the base, and the rendered branch with the clusters' facts
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - name: Install poolsync
        # Name the version that your agents run.
        run: go install github.com/poolsync/poolsync/cmd/poolsync@latest
      - name: Check
        run: poolsync check clusters/*/
      - name: Plan
        if: ${{ !cancelled() }} # after a failed check too, so that no stale plan stays
        env:
          GITEA_TOKEN: ${{ secrets.GITHUB_TOKEN }} # the job's own token, under a name that both forges know
        run: poolsync plan --comment --against "origin/$GITHUB_BASE_REF" clusters/*/
