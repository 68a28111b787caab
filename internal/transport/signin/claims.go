package signin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/internal/domain/identity"
)

// tokenClaims describe a token or the way in which someone signed in. UserInfo cannot state them.
var tokenClaims = []string{"iss", "sub", "aud", "azp", "exp", "iat", "nbf", "nonce", "auth_time", "acr", "amr"}

func rawIDToken(tokens *oauth2.Token) string {
	raw, _ := tokens.Extra("id_token").(string)
	return raw
}

// verifyIDToken checks the ID token's signature, issuer, audience and times, and returns its claims.
func (p *Provider) verifyIDToken(ctx context.Context, found *configuration, tokens *oauth2.Token) (identity.Claims, error) {
	token, err := found.provider.Verifier(&oidc.Config{ClientID: p.settings.ClientID}).Verify(ctx, rawIDToken(tokens))
	if err != nil {
		return nil, err
	}
	var claims identity.Claims
	if err := token.Claims(&claims); err != nil {
		return nil, err
	}
	if token.Subject == "" {
		return nil, errors.New("its token has no subject")
	}
	if party := claims.Text("azp"); party != "" && party != p.settings.ClientID {
		return nil, errors.New("its token was issued to another client")
	}
	claims["iss"] = p.settings.Issuer // Google has two spellings, and the library accepts both
	return claims, nil
}

// withUserInfo adds what the provider's UserInfo endpoint says to the claims of an ID token. A failure there is an error,
// because a person whose groups are missing could match another rule.
func withUserInfo(ctx context.Context, found *configuration, tokens *oauth2.Token, signed identity.Claims) (Person, error) {
	if len(tokens.RefreshToken) > MaxRefreshTokenBytes {
		return Person{}, refused("its refresh token is too long to keep")
	}
	person := Person{RefreshToken: tokens.RefreshToken}
	if found.provider.UserInfoEndpoint() == "" {
		person.Claims = signed
		return person, nil
	}
	info, err := found.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return person, problemOf(err)
	}
	if info.Subject != signed.Subject().ID {
		return Person{}, refused("its UserInfo is about someone else")
	}
	var more identity.Claims
	if err := info.Claims(&more); err != nil {
		return person, unavailable(err.Error())
	}
	person.Claims = join(signed, more)
	return person, nil
}

// join returns the ID token's claims, and those of UserInfo that it lacks. The claim email_verified is taken only from a
// source that has the same address as the result, so that one source cannot vouch for the other's.
func join(signed, info identity.Claims) identity.Claims {
	joined := identity.Claims{}
	for name, value := range info {
		if !slices.Contains(tokenClaims, name) {
			joined[name] = value
		}
	}
	maps.Copy(joined, signed)

	delete(joined, "email_verified")
	for _, source := range []identity.Claims{info, signed} {
		verified, stated := source["email_verified"]
		if stated && source.Text("email") == joined.Text("email") {
			joined["email_verified"] = verified
		}
	}
	return joined
}
