// Package statement reads settlement records from the files that banks and spreadsheets save: camt.053, camt.054 and CSV, zipped or not.
package statement

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Bounds on one import.
const (
	// MaxBytes is of the file and, if it is a ZIP, of what is in it.
	MaxBytes   = 1 << 30
	MaxRecords = 5_000_000
	maxMembers = 10_000
	// maxWarnings are given, and the rest counted.
	maxWarnings = 20
)

// Options settles what a CSV can leave open. A file that leaves it open without them is refused.
type Options struct {
	// Decimal is point or comma, and Dates is dmy or mdy.
	Decimal, Dates string
	// Progress, if set, is told now and then how much of the reading is done.
	Progress func(done, total int64)
	// ClaimMemory, if set, is asked for the memory that the reading takes as it grows. Its error ends the reading.
	ClaimMemory func(bytes int) error
}

// Statement is what a file has to say.
type Statement struct {
	// Count is that of its records.
	Count int
	// FromBank is true if all are from camt files.
	FromBank bool
	Warnings []string

	detailed, lumps spool
}

// Batches gives the records in order, but for lump sums, which come last so that what is known in detail is paired first.
func (s *Statement) Batches(take func([]events.Record) error) error {
	if err := s.detailed.batches(take); err != nil {
		return err
	}
	return s.lumps.batches(take)
}

// reader gathers the records of all the members of a file.
type reader struct {
	Options
	Statement
	ids         Identities
	done, total int64
	warnings    int
	// member is the name of the ZIP's member that is being read, and a colon; or "".
	member string
	// unclaimed is memory that ClaimMemory has yet to be asked for, and refusal is its error.
	unclaimed int
	refusal   error
}

// member is one file, which can be read more than once.
type member struct {
	name string
	size int64
	open func() (io.ReadCloser, error)
}

// Read returns all of a file's records, or none and an *api.Problem that names the line.
func Read(file io.ReaderAt, size int64, options Options) (*Statement, error) {
	if !slices.Contains([]string{"", "point", "comma"}, options.Decimal) || !slices.Contains([]string{"", "dmy", "mdy"}, options.Dates) {
		return nil, api.CodeInvalid.Problemf("decimal must be point or comma, and dates must be dmy or mdy")
	}
	if size == 0 {
		return nil, api.CodeInvalid.Problemf("the file is empty")
	}
	r := &reader{Options: options, Statement: Statement{FromBank: true}}
	if err := r.use(parserMemory); err != nil {
		return nil, err
	}
	members, err := r.members(file, size)
	read := 0
	for i := 0; i < len(members) && err == nil; i++ {
		var readable bool
		if readable, err = r.read(members[i]); readable {
			read++
		}
	}
	if r.refusal != nil {
		return nil, r.refusal
	}
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeTooLarge {
		return nil, problem
	} else if err != nil {
		return nil, api.CodeInvalid.Problemf("%s%v; nothing was imported", r.member, err)
	} else if read == 0 {
		return nil, api.CodeInvalid.Problemf("the ZIP holds no camt or CSV file")
	}
	if r.warnings > maxWarnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf("and %d more", r.warnings-maxWarnings))
	}
	return new(r.Statement), nil
}

var errLargeZIP = api.CodeTooLarge.Problemf("the ZIP holds more than %d MiB, or more than %d files", MaxBytes>>20, maxMembers)

func (r *reader) members(file io.ReaderAt, size int64) (members []member, err error) {
	var magic [4]byte
	if _, _ = file.ReadAt(magic[:], 0); string(magic[:]) != "PK\x03\x04" && string(magic[:]) != "PK\x05\x06" {
		r.total = size
		return []member{{size: size, open: func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, size)), nil }}}, nil
	}
	directory := &directoryReader{ReaderAt: file}
	archive, err := zip.NewReader(directory, size)
	directory.opened = true
	if errors.Is(err, errLargeZIP) {
		return nil, errLargeZIP
	} else if err != nil {
		return nil, errors.New("the ZIP is damaged or cut short")
	}
	for _, entry := range archive.File {
		name := strings.ToValidUTF8(entry.Name, "?")
		switch hidden := strings.HasPrefix(path.Base(name), "."); {
		case name == "[Content_Types].xml" || name == "mimetype":
			return nil, errors.New("this is a workbook; save its sheet as CSV")
		case entry.Flags&1 != 0:
			return nil, errors.New("the ZIP has a password; unpack it first")
		case entry.UncompressedSize64 > uint64(MaxBytes-r.total) || len(members) == maxMembers:
			return nil, errLargeZIP
		case !hidden && !entry.FileInfo().IsDir():
			members = append(members, member{fmt.Sprintf("%.200s", cmp.Or(name, "?")), int64(entry.UncompressedSize64), entry.Open})
			r.total += int64(entry.UncompressedSize64)
		}
	}
	return members, nil
}

// read reports whether a member is a statement. In a ZIP, one that is neither XML nor named as a table is passed over.
func (r *reader) read(m member) (readable bool, err error) {
	if m.name != "" {
		r.member = m.name + ": "
	}
	defer func() { r.done += m.size }()
	var start []byte
	if err := r.text(m, false, func(text *bufio.Reader) error {
		start, _ = text.Peek(text.Size())
		return nil
	}); err != nil {
		return false, err
	}
	switch extension := strings.ToLower(path.Ext(m.name)); {
	case bytes.HasPrefix(bytes.TrimLeftFunc(start, unicode.IsSpace), []byte("<")):
		return true, r.text(m, true, r.readCamt)
	case m.name == "" || extension == ".csv" || extension == ".tsv":
		r.FromBank = false
		return true, r.readCSV(m)
	case extension == ".zip" || extension == ".xml":
		return false, errors.New("it is a ZIP within a ZIP, or no XML")
	default:
		r.warnf("it is no camt or CSV file, and was passed over")
		return false, nil
	}
}

func (r *reader) warnf(format string, args ...any) {
	if r.warnings++; r.warnings <= maxWarnings {
		r.Warnings = append(r.Warnings, r.member+fmt.Sprintf(format, args...))
	}
}

var errTooMany = api.CodeTooLarge.Problemf("the file has more than %d records; import it in parts", MaxRecords)

func (r *reader) add(record events.Record) error {
	r.Count++
	if r.Count > MaxRecords {
		return errTooMany
	}
	to := &r.detailed
	if record.Booking.Lump {
		to = &r.lumps
	}
	grown, err := to.add(record)
	return cmp.Or(err, r.use(idMemory+grown))
}

// atLine places an error, unless it is nil or about the whole file.
func atLine(line int, err error) error {
	if err == nil || errors.Is(err, errTooMany) {
		return err
	}
	return fmt.Errorf("line %d: %s", line, err.Error())
}
