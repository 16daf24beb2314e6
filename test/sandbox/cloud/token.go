package cloud

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// TokenPath is where the Security Token Service exchanges tokens.
const TokenPath = "/v1/token"

const accessTokenType = "urn:ietf:params:oauth:token-type:access_token"

// keySet has the only fields that Google takes in a provider's keys.
type keySet struct {
	Keys []struct {
		Type      string `json:"kty"`
		Algorithm string `json:"alg"`
		Use       string `json:"use"`
		ID        string `json:"kid"`
		N         string `json:"n"`
		E         string `json:"e"`
		X         string `json:"x"`
		Y         string `json:"y"`
		Curve     string `json:"crv"`
	} `json:"keys"`
}

type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (c *Cloud) exchangeToken(req *http.Request, body []byte) (status int, reply []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	form, _ := url.ParseQuery(string(body))
	refuse := func(code, why string) (int, []byte) { return http.StatusBadRequest, encode(oauthError{code, why}) }
	pool, rest := c.poolNamed(form.Get("audience"))
	provider := valueOf(pool).providers[strings.TrimPrefix(rest, "providers/")]
	switch {
	case form.Get("grant_type") != "urn:ietf:params:oauth:grant-type:token-exchange":
		return refuse("unsupported_grant_type", "Invalid value for grant_type.")
	case form.Get("requested_token_type") != accessTokenType, form.Get("scope") == "",
		form.Get("subject_token_type") != "urn:ietf:params:oauth:token-type:jwt",
		cmp.Or(req.Header.Get("Authorization"), Anonymous) != Anonymous:
		return refuse("invalid_request", "A token type or the scope is not valid, or the request has credentials.")
	case provider == nil || !pool.works() || !provider.works():
		return refuse("invalid_target", "The pool or provider is disabled or deleted, or does not exist.")
	case provider.Mapping["google.subject"] != "assertion.sub" || provider.Condition != "":
		return refuse("invalid_request", "The sandbox maps only assertion.sub to the subject, and takes no condition.")
	}
	subject, err := provider.verify(strings.TrimSpace(form.Get("subject_token")))
	if err != nil {
		return refuse("invalid_grant", err.Error())
	} else if len(subject) > 127 {
		return refuse("invalid_request", "The size of mapped attribute google.subject exceeds the 127 bytes limit.")
	}
	member := "principal://iam.googleapis.com/" + pool.Name + "/subject/" + subject
	caller := principal{member: member, pool: pool}
	caller.Email, caller.Scopes = member, strings.Fields(form.Get("scope"))
	return http.StatusOK, encode(struct {
		Token      string `json:"access_token"`
		IssuedType string `json:"issued_token_type"`
		Type       string `json:"token_type"`
		Seconds    int    `json:"expires_in"`
	}{c.issueToken(caller, time.Hour), accessTokenType, "Bearer", 3600})
}

func (c *Cloud) issueToken(to principal, lifetime time.Duration) string {
	token := "ya29.d." + rand.Text()
	to.identity, to.ends = c.identityOf(to.Email), time.Now().Add(lifetime)
	c.tokens[token] = to
	return token
}

// verify takes RSA keys only.
func (p *identityProvider) verify(token string) (subject string, _ error) {
	audiences := p.OIDC.Audiences
	if len(audiences) == 0 {
		audiences = []string{"//iam.googleapis.com/" + p.Name, "https://iam.googleapis.com/" + p.Name}
	}
	var set keySet
	_ = json.Unmarshal([]byte(p.OIDC.Keys), &set) // it was checked when it was written
	number := func(text string) *big.Int {
		data, _ := base64.RawURLEncoding.DecodeString(text)
		return new(big.Int).SetBytes(data)
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(token *jwt.Token) (any, error) {
		for _, key := range set.Keys {
			if key.ID == token.Header["kid"] {
				return &rsa.PublicKey{N: number(key.N), E: int(number(key.E).Int64())}, nil
			}
		}
		return nil, errors.New("the provider has no key with that kid")
	}, jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(p.OIDC.Issuer), jwt.WithAudience(audiences...),
		jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	if err == nil && (claims.IssuedAt == nil || claims.ExpiresAt.Sub(claims.IssuedAt.Time) > 24*time.Hour) {
		err = errors.New("the token lasts more than 24 hours")
	}
	return claims.Subject, err
}

// impersonate serves generateAccessToken.
func (r *call) impersonate(email string) any {
	var sent struct {
		Scopes    []string `json:"scope"`
		Lifetime  string   `json:"lifetime"`
		Delegates []string `json:"delegates"`
	}
	r.accept()
	r.decode(&sent)
	lifetime, err := time.ParseDuration(cmp.Or(sent.Lifetime, "3600s"))
	r.require(err == nil && lifetime <= time.Hour && len(sent.Scopes) > 0 && len(sent.Delegates) == 0,
		"Give a scope, a lifetime of at most an hour, and no delegates.")
	a := r.visibleAccount(email)
	if a == nil {
		r.noAccount(email)
		return nil
	}
	r.project = r.projectNamed(a.ProjectID)
	if r.authorize("iam.serviceAccounts.getAccessToken", &a.policy); r.err != nil {
		return nil
	}
	var caller principal
	caller.Email, caller.Scopes = email, sent.Scopes
	return map[string]string{
		"accessToken": r.issueToken(caller, lifetime),
		"expireTime":  time.Now().Add(lifetime).UTC().Format(time.RFC3339),
	}
}
