package cmdutil

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
)

// barWidth is the number of characters between a progress bar's brackets.
const barWidth = 30

// ProgressBar redraws one line of standard error. It is safe for concurrent use.
type ProgressBar struct {
	command *cobra.Command
	enabled *bool

	mu sync.Mutex
	// drawn is the line that is on the screen.
	drawn string
}

// NewProgressBar adds the flag --progress to a command. The flag is on by default if standard error is a terminal.
func NewProgressBar(command *cobra.Command) *ProgressBar {
	info, err := os.Stderr.Stat()
	isTerminal := err == nil && info.Mode()&os.ModeCharDevice != 0
	enabled := command.Flags().Bool("progress", isTerminal, "show a progress bar; on by default at a terminal")
	return &ProgressBar{command: command, enabled: enabled}
}

// Show draws how much of a stage is done.
func (b *ProgressBar) Show(stage string, done, total int64) {
	percent := min(100*done/max(total, 1), 100)
	filled := strings.Repeat("=", int(percent*barWidth/100))
	b.draw(fmt.Sprintf("%-9s [%-*s] %3d%%", stage, barWidth, filled, percent))
}

// Callback returns Show for one stage, in the form that the client takes for progress through the log.
func (b *ProgressBar) Callback(stage string) func(done, total uint64) {
	return func(done, total uint64) { b.Show(stage, int64(done), int64(total)) }
}

// Clear erases the bar.
func (b *ProgressBar) Clear() { b.draw("") }

func (b *ProgressBar) draw(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if *b.enabled && line != b.drawn {
		// The padding overwrites the rest of a longer line.
		fmt.Fprintf(b.command.ErrOrStderr(), "\r%-*s\r", len(b.drawn), line)
		b.drawn = line
	}
}

// Track returns a reader of the file that shows how much of it has been read.
func (b *ProgressBar) Track(stage string, file *os.File) io.ReadCloser {
	info, err := file.Stat()
	if err != nil {
		return file
	}
	return &trackedFile{ReadCloser: file, bar: b, stage: stage, size: info.Size()}
}

type trackedFile struct {
	io.ReadCloser
	bar        *ProgressBar
	stage      string
	read, size int64
}

func (f *trackedFile) Read(buffer []byte) (int, error) {
	n, err := f.ReadCloser.Read(buffer)
	f.read += int64(n)
	f.bar.Show(f.stage, f.read, f.size)
	return n, err
}
