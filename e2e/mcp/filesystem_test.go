package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheOfficialClientsDriveTheFilesystemServer(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Node.js and the MCP packages")
	folder := t.TempDir()
	project := testbed.Path("e2e")
	testbed.Check(t, os.WriteFile(filepath.Join(folder, "note.txt"), []byte("hello"), 0o600))
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine, "HOME="+t.TempDir(), fmt.Sprintf(
		"REMIT_MCP_COMMANDS=[{server_id: files, command: [npx, --offline, '@modelcontextprotocol/server-filesystem', %q], dir: %q}]",
		folder, project))
	f.Register("")
	f.EditPolicy(`"1.0"`, fmt.Sprintf("%q", f.Review().Version))
	for entry := range strings.SplitSeq(f.CLI("mcp", "review", "files"), "\n\n") {
		if strings.HasPrefix(entry, "# read_text_file ") || strings.HasPrefix(entry, "# write_file ") {
			f.AppendPolicy(entry)
		}
	}
	f.RunProgram("node", "e2e/mcp/testdata/filesystem.js", folder)
}
