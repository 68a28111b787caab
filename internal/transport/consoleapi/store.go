package consoleapi

import (
	"context"
	"errors"
	"regexp"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	sessionsStream  = "REMIT_CONSOLE_SESSIONS"
	sessionsSubject = "remit.console.sessions."
	// MaxStoreBytes limits all sessions together. Most take about a kilobyte.
	//remit:limit Reports and the console | bytes | All sessions from single sign-on | Nobody else can sign in until some have expired
	MaxStoreBytes = 128 << 20
)

// Session is what the console keeps for one sign-in, and has sealed.
type Session struct {
	ID string `json:"id"`
	// Sealed is empty if the session is unknown or has ended.
	Sealed string `json:"sealed"`
	// Revision changes with every save. It is 0 for a session that has never been saved.
	Revision uint64 `json:"revision"`
}

var sessionID = regexp.MustCompile(`^[\w-]{1,100}$`)

var errBadID = api.CodeInvalid.Problemf("that is not the id of a session")

// Store keeps sessions in NATS, outside the log and outside backups: losing them only signs people out. It uses a stream
// and not a key-value bucket, whose reads can come from a replica that has not yet seen a sign-out.
type Store struct {
	JetStream jetstream.JetStream
	Replicas  int
}

// Open finds the store's stream, or creates it.
func (s *Store) Open(ctx context.Context) (jetstream.Stream, error) {
	stream, err := s.JetStream.Stream(ctx, sessionsStream)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	return s.JetStream.CreateStream(ctx, jetstream.StreamConfig{
		Name: sessionsStream, Subjects: []string{sessionsSubject + "*"}, Replicas: s.Replicas,
		MaxMsgsPerSubject: 1, MaxAge: api.SessionLifetime, MaxBytes: MaxStoreBytes, Discard: jetstream.DiscardNew,
	})
}

// Load returns a session as it was last saved.
func (s *Store) Load(ctx context.Context, id string) (Session, error) {
	if !sessionID.MatchString(id) {
		return Session{}, errBadID
	}
	stream, err := s.Open(ctx)
	if err != nil {
		return Session{}, err
	}
	last, err := stream.GetLastMsgForSubject(ctx, sessionsSubject+id)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Session{ID: id}, nil
	}
	if err != nil {
		return Session{}, err
	}
	return Session{ID: id, Sealed: string(last.Data), Revision: last.Sequence}, nil
}

// Save stores a session and returns its new revision. It fails with a conflict if the session is no longer at the given
// revision, which is how one of several consoles gets to ask the identity provider.
func (s *Store) Save(ctx context.Context, session Session) (revision uint64, err error) {
	revision, err = s.write(ctx, session, jetstream.WithExpectLastSequencePerSubject(session.Revision))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && isWrongRevision(refusal.ErrorCode) {
		return 0, api.CodeConflict.Problemf("the session has changed")
	}
	return revision, err
}

func isWrongRevision(code jetstream.ErrorCode) bool {
	const writeInProgress = 10164 // from a cluster, while another write to the subject is being replicated
	return code == jetstream.JSErrCodeStreamWrongLastSequence || code == writeInProgress
}

// End destroys a session's content, whatever its revision. A save that was under way then fails.
func (s *Store) End(ctx context.Context, id string) (commands.None, error) {
	_, err := s.write(ctx, Session{ID: id})
	return commands.None{}, err
}

func (s *Store) write(ctx context.Context, session Session, options ...jetstream.PublishOpt) (revision uint64, err error) {
	if !sessionID.MatchString(session.ID) {
		return 0, errBadID
	}
	if _, err := s.Open(ctx); err != nil {
		return 0, err
	}
	stored, err := s.JetStream.Publish(ctx, sessionsSubject+session.ID, []byte(session.Sealed), options...)
	if err != nil {
		return 0, err
	}
	return stored.Sequence, nil
}
