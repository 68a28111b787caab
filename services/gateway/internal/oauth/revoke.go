package oauth

import (
	"context"
	"errors"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
	"github.com/remit-gateway/remit/services/gateway/internal/tokenexchange"
)

// serveRevoke works even if signing in has been turned off since the session began.
func (s *Server) serveRevoke(x *router.Exchange) error {
	form, err := tokenexchange.ReadForm(x)
	if err != nil {
		return err
	}
	s.passToLibrary(x.Writer, x.Request, withOneCredential(x, form))
	return nil
}

// Revocation implements op.Server. Any token of a session ends all of it. As RFC 7009 has it, a token that belongs to
// no session is not an error. Such a token does not reach the registry unless it is a key's secret.
func (s *Server) Revocation(ctx context.Context, r *op.ClientRequest[oidc.RevocationRequest]) (*op.Response, error) {
	var err error
	if given, isRefreshToken := s.openRefreshToken(r.Data.Token); isRefreshToken {
		if given.Client != digestOf(r.Client.GetID()) {
			return nil, oidc.ErrInvalidGrant().WithDescription("the token is another client's")
		}
		err = s.endSession(ctx, commands.SessionEnd{SessionID: given.sessionID()})
	} else {
		err = s.endSessionOfSecret(ctx, r.Data.Token)
	}
	if err != nil {
		return nil, grantError(err)
	}
	return op.NewResponse(struct{}{}), nil
}

func (s *Server) endSessionOfSecret(ctx context.Context, secret string) error {
	_, err := s.config.Registry.Authenticate(ctx, secret, nil)
	if errors.Is(err, catalog.ErrBadKey) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.endSession(ctx, commands.SessionEnd{SecretSHA256: ident.HashSecret(secret)})
}

// endSession returns once this gateway refuses the session's secrets. The others do as soon as they read the event.
func (s *Server) endSession(ctx context.Context, end commands.SessionEnd) error {
	if _, err := edge.Send(ctx, s.config.Client, "", commands.EndSession, end); err != nil {
		return err
	}
	return s.config.Registry.CatchUp(ctx)
}
