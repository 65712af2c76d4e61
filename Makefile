GO ?= go
FUZZTIME ?= 20s
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
# Said aloud, so that `poolsync version` has the commit even if GOFLAGS turns that off.
STAMP = -buildvcs=$(shell git rev-parse HEAD >/dev/null 2>&1 && echo auto || echo false)
STAGE = $(if $(REPO),-repo "$(REPO)") $(if $(MODE),-mode "$(MODE)") $(if $(RELEASE),-release "$(RELEASE)")
# As in a release. It also links each test program much faster.
export CGO_ENABLED = 0

.PHONY: build test test-race test-faults fuzz docs lint demo sandbox bench dist clean

# Only dist and test-race change compiler flags, so that all other targets share one build cache.
build:
	$(GO) build $(STAMP) -o bin/poolsync ./cmd/poolsync

# The tests on a cluster mostly wait, so more of them than there are cores run at once.
# The longest package goes first, so that the others run beside it.
test:
	$(GO) test -timeout 30m -parallel 4 $(TESTFLAGS) ./test/e2e ./...

test-race: export CGO_ENABLED = 1
test-race:
	$(GO) test -race -timeout 90m -parallel 4 $(TESTFLAGS) ./test/e2e ./...

test-faults:
	POOLSYNC_TEST_FAULTS=all $(GO) test -timeout 120m ./test/e2e -run TestCrash -v
	POOLSYNC_TEST_FAULTS=all $(GO) test -timeout 30m ./test/limits -v

# Go fuzzes one target at a time. A finding leaves its input in the package's testdata/fuzz.
# Left alone, Go spends a minute shrinking each interesting input, and hardly tries a new one.
fuzz:
	@failed=0; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$$file"); do \
			echo "$$file: $$target"; \
			$(GO) test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || failed=1; \
		done; \
	done; exit $$failed

# Writes the generated parts of docs/reference.
docs:
	POOLSYNC_UPDATE_DOCS=1 $(GO) test -p 1 -count=1 -run TestReferenceOf $$(grep -rl --include='*_test.go' '^func TestReferenceOf' . | xargs -n1 dirname | sort -u)

lint:
	@linter=$$(GO="$(GO)" sh .ci/golangci-lint-path) && echo golangci-lint run && "$$linter" run ./...

# These two take REPO=dir, MODE=direct and RELEASE=4.20.
demo: build
	$(GO) run ./test/cmd/demo -poolsync bin/poolsync $(STAGE)

sandbox: build
	$(GO) run ./test/cmd/sandbox $(STAGE)

# Linux may map all of a program that was just written, which would count as its memory. So it is read from disk, as when installed.
bench: build
	-sync bin/poolsync && dd if=bin/poolsync iflag=nocache count=0 status=none
	$(GO) test ./test/bench -run '^$$' -bench . -benchtime 1x -timeout 90m -poolsync "$(CURDIR)/bin/poolsync"

# Takes PLATFORMS="linux/amd64 linux/s390x", and PUSH=registry.example.com/poolsync:1 for the image.
dist:
	rm -rf dist
	$(GO) run ./test/cmd/dist -version "$(VERSION)" $(if $(PLATFORMS),-platforms "$(PLATFORMS)") $(if $(PUSH),-push "$(PUSH)")

clean:
	rm -rf bin dist
