// Package statement reads settlement records from the files that banks and spreadsheets produce: camt.053 statements,
// camt.054 notifications and CSV, alone or in a ZIP. The gateway's import route calls Read, and sends the records to the
// reconciliation service.
//
// An import is all or nothing, and nothing ambiguous is guessed. Importing a file again gives records with the same ids,
// so that they count once.
//
//   - read.go, text.go: unpacking a file, decoding its text, and choosing its format.
//   - camt.go parses camt XML, and booking.go turns its entries into records.
//   - table.go splits CSV into rows, and csv.go turns those into records, with amount.go and timestamp.go.
//   - identity.go: ids for records that have none.
//   - spool.go, memory.go: keeping the records, and the memory of an import, within limits.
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

const (
	// MaxBytes limits the size of a file and, for a ZIP, the total size of its contents.
	//remit:limit Reconciliation | bytes | An import, both packed and unpacked
	MaxBytes = 1 << 30
	// MaxRecords limits the records of one import.
	//remit:limit Reconciliation | count | Records in an import, of which about half fit the default memory
	MaxRecords = 5_000_000
	// maxMembers limits the files in a ZIP.
	//remit:limit Reconciliation | count | Files in a ZIP
	maxMembers = 10_000
	// maxWarnings limits the warnings that are listed. Any others are only counted.
	maxWarnings = 20
)

// Options controls how a file is read.
type Options struct {
	// Decimal is "point" or "comma", and Dates is "dmy" or "mdy". Where one is "", it is inferred from a CSV's rows,
	// and a file that leaves it ambiguous is rejected.
	Decimal, Dates string
	// Progress, if set, is called repeatedly with the bytes that have been read, and their total.
	Progress func(done, total int64)
	// ClaimMemory, if set, is called for each further amount of memory that the import needs. Its error ends the
	// import.
	ClaimMemory func(bytes int) error
}

// Statement is the content of a file that has been read without error.
type Statement struct {
	// Count is the number of records.
	Count int
	// FromBank is true if all the records are from camt files.
	FromBank bool
	Warnings []string

	// lumps has the records that are lump sums, and detailed has all others.
	detailed, lumps spool
}

// Batches passes the records to visit in batches of up to BatchSize. They are in the file's order, except that lump
// sums come last, so that reconciliation first matches the records that say which payment they are.
func (s *Statement) Batches(visit func([]events.Record) error) error {
	if err := s.detailed.batches(visit); err != nil {
		return err
	}
	return s.lumps.batches(visit)
}

// reader collects the records of a file, or of all the members of a ZIP.
type reader struct {
	Options
	Statement
	ids Identities
	// done is the size of the members that have been read, and total is the size of all.
	done, total int64
	// warnings counts the warnings, including those over maxWarnings.
	warnings int
	// member is the prefix for messages: the name of the ZIP member that is being read and a colon, or "".
	member string
	// unclaimed is the memory in use that has not been claimed yet, and memoryErr is ClaimMemory's error.
	unclaimed int
	memoryErr error
}

// member is one file, which can be opened more than once. Its name is "" unless it is in a ZIP.
type member struct {
	name string
	size int64
	open func() (io.ReadCloser, error)
}

// Read reads all of a file's records. If any part is invalid, it returns no records and an *api.Problem that names the
// line. An error from ClaimMemory is returned as it is.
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
	statements, err := r.readAll(file, size)
	problem, isProblem := errors.AsType[*api.Problem](err)
	switch {
	case r.memoryErr != nil:
		return nil, r.memoryErr
	case isProblem && problem.Code == api.CodeTooLarge:
		return nil, problem
	case err != nil:
		return nil, api.CodeInvalid.Problemf("%s%v; nothing was imported", r.member, err)
	case statements == 0:
		return nil, api.CodeInvalid.Problemf("the ZIP holds no camt or CSV file")
	}
	if r.warnings > maxWarnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf("and %d more", r.warnings-maxWarnings))
	}
	return new(r.Statement), nil
}

// readAll reads every member of a file, and returns how many were camt or CSV.
func (r *reader) readAll(file io.ReaderAt, size int64) (statements int, err error) {
	members, err := r.members(file, size)
	if err != nil {
		return 0, err
	}
	for _, m := range members {
		isStatement, err := r.readMember(m)
		if err != nil {
			return 0, err
		}
		if isStatement {
			statements++
		}
	}
	return statements, nil
}

var errLargeZIP = api.CodeTooLarge.Problemf("the ZIP holds more than %d MiB, or more than %d files", MaxBytes>>20, maxMembers)

// isZIP looks for the signature of a ZIP's first member, or of an empty ZIP.
func isZIP(file io.ReaderAt) bool {
	var magic [4]byte
	_, _ = file.ReadAt(magic[:], 0)
	return string(magic[:]) == "PK\x03\x04" || string(magic[:]) == "PK\x05\x06"
}

// members lists the files in a ZIP, without folders and hidden files. Any other file is its own only member.
func (r *reader) members(file io.ReaderAt, size int64) (members []member, err error) {
	if !isZIP(file) {
		r.total = size
		open := func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, size)), nil }
		return []member{{size: size, open: open}}, nil
	}
	directory := &directoryReader{ReaderAt: file}
	archive, err := zip.NewReader(directory, size)
	directory.opened = true
	if errors.Is(err, errLargeZIP) {
		return nil, errLargeZIP
	}
	if err != nil {
		return nil, errors.New("the ZIP is damaged or cut short")
	}
	for _, entry := range archive.File {
		name := strings.ToValidUTF8(entry.Name, "?")
		hidden := strings.HasPrefix(path.Base(name), ".")
		switch {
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

// readMember reads one member as camt or as CSV. In a ZIP, a member that is not XML and is not named as a CSV is
// skipped with a warning.
func (r *reader) readMember(m member) (isStatement bool, err error) {
	if m.name != "" {
		r.member = m.name + ": "
	}
	defer func() { r.done += m.size }()
	var start []byte
	err = r.withText(m, false, func(text *bufio.Reader) error {
		start, _ = text.Peek(text.Size())
		return nil
	})
	if err != nil {
		return false, err
	}
	switch extension := strings.ToLower(path.Ext(m.name)); {
	case bytes.HasPrefix(bytes.TrimLeftFunc(start, unicode.IsSpace), []byte("<")):
		return true, r.withText(m, true, r.readCamt)
	case m.name == "" || extension == ".csv" || extension == ".tsv":
		r.FromBank = false
		return true, r.readCSV(m)
	case extension == ".zip" || extension == ".xml":
		return false, errors.New("it is a ZIP within a ZIP, or no XML")
	default:
		r.warnf("it is not a camt or CSV file, and was skipped")
		return false, nil
	}
}

func (r *reader) warnf(format string, args ...any) {
	r.warnings++
	if r.warnings <= maxWarnings {
		r.Warnings = append(r.Warnings, r.member+fmt.Sprintf(format, args...))
	}
}

var errTooManyRecords = api.CodeTooLarge.Problemf("the file has more than %d records; import it in parts", MaxRecords)

func (r *reader) add(record events.Record) error {
	r.Count++
	if r.Count > MaxRecords {
		return errTooManyRecords
	}
	to := &r.detailed
	if record.Booking.Lump {
		to = &r.lumps
	}
	grown, err := to.add(record)
	return cmp.Or(err, r.use(idMemory+grown))
}

// atLine prefixes an error with its line, unless it is nil or is about the whole file.
func atLine(line int, err error) error {
	if err == nil || errors.Is(err, errTooManyRecords) {
		return err
	}
	return fmt.Errorf("line %d: %s", line, err.Error())
}
