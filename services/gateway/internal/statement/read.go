// Package statement reads settlement records from the files that banks, processors and spreadsheets produce: camt.052,
// camt.053, camt.054, MT940, CSV and xlsx, alone or in a ZIP. The gateway's import route calls Read, and sends the
// records to the reconciliation service.
//
// An import is all or nothing, and nothing ambiguous is guessed. Importing a file again gives records with the same ids,
// so that they count once.
//
//   - read.go unpacks a file, text.go decodes its text, and formats.go chooses its format.
//   - booking.go turns a booking of any format into records, with identity.go and account.go.
//   - camt.go parses camt XML into the types of camt_elements.go. camt_entry.go turns its entries into bookings, and
//     camt_parts.go splits them. camt_chain.go tells equal ones apart by their statements' balances.
//   - mt940.go restates MT940 as camt entries, with mt940_text.go for the field :86:.
//   - layout.go says what the columns of a table mean, and header.go finds a table's layout. layouts_*.go has the known
//     layouts, and mapping.go reads a user's own.
//   - rows.go turns a table's rows into bookings, with row_*.go, amount.go and timestamp.go.
//   - status_reports.go and costs.go read the files that have no records: pain.002, and model providers' cost exports.
//   - spool.go, memory.go: keeping the records, and the memory of an import, within limits.
package statement

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/costexport"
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
	// Encoding names the encoding of the text, such as windows-1252. The default is UTF-8.
	Encoding string
	// Mapping says what the columns of a table mean. It overrides any layout that is known by its header.
	Mapping api.Mapping
	// Rail, if set, overrides the rail that the file's format suggests.
	Rail api.Rail
	// Account is the account of a file that names none. BankAccount stands in for it in a table on the rail bank.
	Account, BankAccount string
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
	// Rail is the rail of the records that name no token.
	Rail api.Rail
	// Formats names each format or layout that was read, such as camt.053 or paypal.
	Formats []string
	// HasOwnIDs is true if any record has an id from the file, which may conflict with that of a known record.
	HasOwnIDs bool
	Warnings  []string
	// StatusReports and Bills are what the file has besides records: pain.002 reports, and providers' cost exports.
	StatusReports []commands.TransferReport
	Bills         costexport.Bills

	records spool
}

// Batches passes the records to visit in the file's order, in batches of up to BatchSize. The parts of an entry are in
// one batch if they fit.
func (s *Statement) Batches(visit func([]events.Record) error) error { return s.records.batches(visit) }

// reader collects the records of a file, or of all the members of a ZIP.
type reader struct {
	Options
	Statement
	// encoding and mapping are parsed from the options, and are nil if those have none.
	encoding encoding.Encoding
	mapping  *layout
	ids      Identities
	// ordinals counts the equal bookings of the current report.
	ordinals idGenerator
	// lastClosing is where the last report has left its account, if it has said so.
	lastClosing position
	// lastSources has the source of the last report without references, by its kind and account.
	lastSources map[[2]string]string
	// warnedOfEncoding is true once the current member has had that warning.
	warnedOfEncoding bool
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
	// declared is the encoding that the file names, or nil.
	declared encoding.Encoding
	// isWorkbook is true for a ZIP that is itself an xlsx file.
	isWorkbook bool
}

// Read reads all of a file's records. If any part is invalid, it returns no records and an *api.Problem that names the
// line. An error from ClaimMemory is returned as it is.
func Read(file io.ReaderAt, size int64, options Options) (*Statement, error) {
	r, err := newReader(options)
	if err != nil {
		return nil, api.CodeInvalid.Problemf("%v", err)
	}
	if size == 0 {
		return nil, api.CodeInvalid.Problemf("the file is empty")
	}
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
		return nil, api.CodeInvalid.Problemf("the ZIP holds no camt, MT940, CSV or xlsx file")
	}
	if r.warnings > maxWarnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf("and %d more", r.warnings-maxWarnings))
	}
	r.Statement.Rail = cmp.Or(options.Rail, r.Statement.Rail)
	return new(r.Statement), nil
}

func newReader(options Options) (r *reader, err error) {
	options.Mapping = maps.Clone(options.Mapping)
	for key, option := range map[string]*string{"decimal": &options.Decimal, "dates": &options.Dates, "encoding": &options.Encoding} {
		*option = cmp.Or(*option, strings.Join(options.Mapping[key], ","))
		delete(options.Mapping, key)
	}
	if ident.InvalidReason(options.Account) != "" {
		return nil, errors.New("account must be an IBAN, or another short name for the account")
	}
	if !slices.Contains([]string{"", "point", "comma"}, options.Decimal) || !slices.Contains([]string{"", "dmy", "mdy"}, options.Dates) {
		return nil, errors.New("decimal must be point or comma, and dates must be dmy or mdy")
	}
	r = &reader{Options: options, lastSources: map[[2]string]string{}}
	if options.Encoding != "" {
		r.encoding, err = htmlindex.Get(options.Encoding)
		if err != nil {
			return nil, fmt.Errorf("the encoding %.30q is not known; use a name such as windows-1252, utf-16le or shift_jis", options.Encoding)
		}
	}
	if len(options.Mapping) > 0 {
		r.mapping, err = parseMapping(options.Mapping)
	}
	return r, err
}

// readAll reads every member of a file, and returns how many were statements.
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
	whole := member{size: size, open: func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, size)), nil }}
	if !isZIP(file) {
		r.total = size
		return []member{whole}, nil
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
	if slices.ContainsFunc(archive.File, func(entry *zip.File) bool { return entry.Name == "[Content_Types].xml" }) {
		r.total, whole.isWorkbook = size, true
		return []member{whole}, nil
	}
	for _, entry := range archive.File {
		name := strings.ToValidUTF8(entry.Name, "?")
		hidden := strings.HasPrefix(path.Base(name), ".")
		switch {
		case name == "mimetype":
			return nil, errors.New("this is an OpenDocument workbook; save it as xlsx or CSV")
		case entry.Flags&1 != 0:
			return nil, errors.New("the ZIP has a password; unpack it first")
		case entry.UncompressedSize64 > uint64(MaxBytes-r.total) || len(members) == maxMembers:
			return nil, errLargeZIP
		case !hidden && !entry.FileInfo().IsDir():
			members = append(members, member{name: fmt.Sprintf("%.200s", cmp.Or(name, "?")), size: int64(entry.UncompressedSize64), open: entry.Open})
			r.total += int64(entry.UncompressedSize64)
		}
	}
	return members, nil
}

// suggestRail notes the rail of a member's format. If members differ, the rail is direct.
func (r *reader) suggestRail(rail api.Rail) {
	if cmp.Or(r.Statement.Rail, rail) != rail {
		rail = api.RailDirect
	}
	r.Statement.Rail = rail
}

// startReport begins a statement or a table. Equal bookings are counted within it, so that a booking that two reports
// have in common gets the same id from both. The count goes on if the report opens where the last one has closed, since
// the two then have no booking in common.
func (r *reader) startReport(format string, opening position) {
	if opening == (position{}) || opening != r.lastClosing {
		r.ordinals = idGenerator{}
	}
	r.lastClosing = position{}
	if !slices.Contains(r.Formats, format) {
		r.Formats = append(r.Formats, format)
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
	r.HasOwnIDs = r.HasOwnIDs || record.Booking.Source == ownIDSource
	grown, err := r.records.add(record)
	return cmp.Or(err, r.use(idMemory+grown))
}
