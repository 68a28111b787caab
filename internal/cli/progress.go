package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
)

// progressBar draws on one line of standard error. It is safe for concurrent use.
type progressBar struct {
	command *cobra.Command
	wanted  *bool

	mu    sync.Mutex
	drawn string
}

// newProgressBar adds --progress, which is on at a terminal.
func newProgressBar(command *cobra.Command) *progressBar {
	info, err := os.Stderr.Stat()
	return &progressBar{command: command, wanted: command.Flags().Bool("progress", err == nil && info.Mode()&os.ModeCharDevice != 0, "show a progress bar")}
}

func (b *progressBar) show(stage string, done, total int64) {
	const width = 30
	percent := min(100*done/max(total, 1), 100)
	b.draw(fmt.Sprintf("%-9s [%-*s] %3d%%", stage, width, strings.Repeat("=", int(percent*width/100)), percent))
}

// counting shows a stage that counts commits.
func (b *progressBar) counting(stage string) func(done, total uint64) {
	return func(done, total uint64) { b.show(stage, int64(done), int64(total)) }
}

func (b *progressBar) clear() { b.draw("") }

func (b *progressBar) draw(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if *b.wanted && line != b.drawn {
		fmt.Fprintf(b.command.ErrOrStderr(), "\r%-*s\r", len(b.drawn), line)
		b.drawn = line
	}
}

// watch shows how much of a file has been read.
func (b *progressBar) watch(stage string, file *os.File) io.ReadCloser {
	info, err := file.Stat()
	if err != nil {
		return file
	}
	var done int64
	return watched{file, func(read int) {
		done += int64(read)
		b.show(stage, done, info.Size())
	}}
}

type watched struct {
	io.ReadCloser
	onRead func(bytes int)
}

func (w watched) Read(into []byte) (int, error) {
	read, err := w.ReadCloser.Read(into)
	w.onRead(read)
	return read, err
}
