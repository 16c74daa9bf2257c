package live_test

import (
	"bytes"
	"compress/flate"
	"crypto/x509"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"time"

	"github.com/beevik/etree"
	dsig "github.com/russellhaering/goxmldsig"
	"github.com/russellhaering/goxmldsig/etreeutils"
)

// samlApp is a service provider that knows only its facts.
type samlApp struct {
	facts ssoFacts
	// entityID is its own, and consumer is where it takes assertions.
	entityID, consumer string
}

// assertion is what the identity provider has signed.
type assertion struct {
	Issuer     string
	Audience   string          `xml:"Conditions>AudienceRestriction>Audience"`
	Attributes []samlAttribute `xml:"AttributeStatement>Attribute"`
}

type samlAttribute struct {
	Name   string   `xml:",attr"`
	Values []string `xml:"AttributeValue"`
}

var samlForm = regexp.MustCompile(`(?is)action="([^"]+)".*name="SAMLResponse" value="([^"]+)"`)

// logIn sends a user to log in, and takes the form that their browser would post back.
func (a samlApp) logIn() (assertion, error) {
	request, err := a.request()
	if err != nil {
		return assertion{}, err
	}
	page, err := newUser().visit(a.facts.SAML.LoginURL + "?SAMLRequest=" + url.QueryEscape(request))
	if err != nil {
		return assertion{}, err
	}
	form := samlForm.FindStringSubmatch(page)
	if form == nil || html.UnescapeString(form[1]) != a.consumer {
		return assertion{}, fmt.Errorf("the login ended without a form for %s:\n%s", a.consumer, page)
	}
	response, err := base64.StdEncoding.DecodeString(html.UnescapeString(form[2]))
	if err != nil {
		return assertion{}, err
	}
	return a.verify(response)
}

// request returns an AuthnRequest, encoded for the redirect binding.
func (a samlApp) request() (string, error) {
	var deflated bytes.Buffer
	w, err := flate.NewWriter(&deflated, flate.DefaultCompression)
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(w, `<AuthnRequest xmlns="urn:oasis:names:tc:SAML:2.0:protocol" ID="_1" Version="2.0"
		IssueInstant=%q Destination=%q AssertionConsumerServiceURL=%q>
		<Issuer xmlns="urn:oasis:names:tc:SAML:2.0:assertion">%s</Issuer></AuthnRequest>`,
		time.Now().UTC().Format(time.RFC3339), a.facts.SAML.LoginURL, a.consumer, a.entityID)
	err = errors.Join(err, w.Close())
	return base64.StdEncoding.EncodeToString(deflated.Bytes()), err
}

// verify checks the signatures of a response and of its assertion, and reads only what the latter covers.
func (a samlApp) verify(response []byte) (verified assertion, err error) {
	certificate, err := a.signingCertificate()
	if err != nil {
		return verified, err
	}
	validator := dsig.NewDefaultValidationContext(
		&dsig.MemoryX509CertificateStore{Roots: []*x509.Certificate{certificate}})
	document := etree.NewDocument()
	if err := document.ReadFromBytes(response); err != nil {
		return verified, err
	}
	if _, err := validator.Validate(document.Root()); err != nil {
		return verified, fmt.Errorf("the response: %w", err)
	}
	element, err := etreeutils.NSSelectOne(document.Root(), "urn:oasis:names:tc:SAML:2.0:assertion", "Assertion")
	if err != nil || element == nil {
		return verified, errors.Join(err, fmt.Errorf("there is no assertion in %s", response))
	}
	if element, err = validator.Validate(element); err != nil {
		return verified, fmt.Errorf("the assertion: %w", err)
	}
	signed, err := etree.NewDocumentWithRoot(element).WriteToBytes()
	if err != nil {
		return verified, err
	}
	err = xml.Unmarshal(signed, &verified)
	return verified, err
}

// signingCertificate reads the identity provider's metadata.
func (a samlApp) signingCertificate() (*x509.Certificate, error) {
	page, err := newBrowser().get(a.facts.SAML.MetadataURL)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Certificate string `xml:"IDPSSODescriptor>KeyDescriptor>KeyInfo>X509Data>X509Certificate"`
	}
	if err := xml.Unmarshal([]byte(page), &metadata); err != nil {
		return nil, err
	}
	der, err := base64.StdEncoding.DecodeString(metadata.Certificate)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
