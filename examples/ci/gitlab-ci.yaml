# Copy into .gitlab-ci.yml. Add a masked CI/CD variable GITLAB_TOKEN that holds a project
# access token with the role Reporter and the scope api: the job's own token may not comment.
poolsync:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  before_script:
    # Name the version that your agents run.
    - go install github.com/poolsync/poolsync/cmd/poolsync@latest
    # The base, and the rendered branch with the clusters' facts.
    - git fetch origin "+refs/heads/*:refs/remotes/origin/*"
  script:
    # The plan follows a failed check too, so that no stale one stays.
    - poolsync check clusters/*/ || failed=yes
    - poolsync plan --comment --against "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" clusters/*/
    - test -z "$failed"
