// Package console serves Remit's web pages for people, under /console/. It keeps no state and decides nothing. It is a
// client of the gateway's API, and makes every request with the signed-in person's own key, so a page can show and do
// no more than that key may. It runs inside the gateway's HTTP server, or by itself as a [Standalone].
//
// These files are pure:
//
//	pages.go    the table of pages, from which the routes and the menu are made
//	session.go  who may sign in, when a session ends, and which forms are accepted
//	sign_on.go  what a session from single sign-on keeps at the gateway, and when it is checked again
//	input.go    reading a request's address and form
//	layout.go   the data that every template gets
//	format.go   the functions that templates call
//	chart.go    the geometry of charts and meters
//	<page>.go   what a page shows for given answers of the API, and what its form means
//
// These files do the I/O:
//
//	service.go              the configuration, the routes and the security headers
//	handlers.go             the steps that every page goes through: session, form, load, render
//	session_handler.go      signing in with a key, and signing out
//	oidc_handler.go         signing in through an identity provider
//	sign_on_handler.go      asking that provider again, once however many requests race
//	interrupted_handler.go  what a person sees when their session cannot be resumed, and keeping their form
//	<page>_handler.go       a page's calls to the API
//
// The folder pages has a template for each page, and layout.html, which surrounds them. The folder static is served as
// it is.
//
// To add a page, write a load function in a new <page>_handler.go, a template in pages that defines "title" and "main",
// and one entry in the table in pages.go. If the page has a form, write a submit function too, and put the template
// "csrf" inside the form.
package console
