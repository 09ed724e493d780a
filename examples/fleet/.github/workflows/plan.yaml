# Comments on a pull request what it would do to the fleet. It needs no credential for any cluster.
name: plan
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {path: change, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: base, ref: "${{ github.event.pull_request.base.sha }}", persist-credentials: false}
      - name: Plan
        env:
          # The repository variable TRANCHE_IMAGE names the image that the hub runs. It has helm too.
          IMAGE: ${{ vars.TRANCHE_IMAGE }}
        run: |
          docker run --rm --tmpfs /tmp --volume "$PWD:/work:ro" --workdir /work "$IMAGE" \
            plan --base base/fleet -R -f change/fleet -o markdown --fail-on removal,safeguard >plan.md
      - name: Comment
        # A fork's token cannot comment. Its plan is in the job's summary.
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
          IS_FORK: ${{ github.event.pull_request.head.repo.fork }}
        run: |
          cat plan.md >>"$GITHUB_STEP_SUMMARY"
          if [ -s plan.md ] && [ "$IS_FORK" != true ]; then
            gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file plan.md
          fi
