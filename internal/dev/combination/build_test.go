package combination

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const (
	releasedCommit = "801bfc3"
	// actorFolder is counted from the root of the repository.
	actorFolder = "internal/dev/combination/actor"
	root        = "../../.."
)

// buildDir lasts as long as the test binary, so that each actor is built once.
var buildDir string

var (
	currentActor  = builtOnce(func() (string, error) { return buildActor(root, "current") })
	releasedActor = builtOnce(buildReleasedActor)
)

func builtOnce(build func() (string, error)) func(*testing.T) string {
	once := sync.OnceValues(build)
	return func(t *testing.T) string {
		t.Helper()
		program, err := once()
		must(t, err)
		return program
	}
}

// buildReleasedActor builds today's actor inside a copy of the released commit.
func buildReleasedActor() (string, error) {
	tree, archive := filepath.Join(buildDir, "tree"), filepath.Join(buildDir, "tree.tar")
	if err := command(root, "git", "archive", "--prefix=tree/", "-o", archive, releasedCommit); err != nil {
		return "", fmt.Errorf("the released commit is needed, so a shallow clone will not do: %w", err)
	}
	if err := command(buildDir, "tar", "-xf", archive); err != nil {
		return "", err
	}
	if err := os.RemoveAll(filepath.Join(tree, actorFolder)); err != nil {
		return "", err
	}
	if err := os.CopyFS(filepath.Join(tree, actorFolder), os.DirFS(filepath.Join(root, actorFolder))); err != nil {
		return "", err
	}
	return buildActor(tree, "released")
}

// buildActor gives its name as a build tag too.
func buildActor(tree, name string) (string, error) {
	program := filepath.Join(buildDir, name)
	return program, command(tree, "go", "build", "-buildvcs=false", "-tags", name, "-o", program, "./"+actorFolder)
}

func command(dir, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
