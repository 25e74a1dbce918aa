package install

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// nodeProgram is one of the programs that come with Node. Debian's npm brings its nodejs along.
func nodeProgram(command, variable string) Program {
	return Program{
		Name: "Node", Command: command, Variable: variable, Download: "https://nodejs.org/en/download",
		CondaPackage: "nodejs", CondaPath: "bin/" + command,
		DebianPackage: "npm", DebianPath: "/usr/bin/" + command,
	}
}

// NodeModules returns the path of node, and of a node_modules folder in the
// user's cache that holds what the package-lock.json in project lists.
func NodeModules(ctx context.Context, project string) (node, modules string, err error) {
	if node, err = nodeProgram("node", "NODETEST_NODE").Find(ctx); err != nil {
		return "", "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", "", err
	}
	manifests, sum := map[string][]byte{}, sha256.New()
	for _, name := range []string{"package.json", "package-lock.json"} {
		if manifests[name], err = os.ReadFile(filepath.Join(project, name)); err != nil {
			return "", "", err
		}
		sum.Write(manifests[name])
	}
	dir := filepath.Join(cache, "nijn", fmt.Sprintf("npm-%x", sum.Sum(nil)[:8]))
	return node, filepath.Join(dir, "node_modules"), installPackages(ctx, node, dir, manifests)
}

// installPackages runs npm ci in dir, unless that has been done.
func installPackages(ctx context.Context, node, dir string, manifests map[string][]byte) error {
	held, err := lock(ctx, dir+".lock")
	if err != nil {
		return err
	}
	defer held.Close()
	done := filepath.Join(dir, ".installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}

	npm, err := nodeProgram("npm", "NODETEST_NPM").Find(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range manifests {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	// npm is a script, which looks for node on PATH.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(node)+string(os.PathListSeparator)+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("npm ci in %s: %w\n%s", dir, err, out)
	}
	return os.WriteFile(done, nil, 0o644)
}
