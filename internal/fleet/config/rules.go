package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/distribution/reference"
	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"oras.land/oras-go/v2/registry"

	"slipway.dev/slipway/internal/fleet/arbiter"
)

var ranges = map[string][2]float64{
	"port": {1, 65535}, "port0": {0, 65535}, "count": {0, 1e9}, "positive": {0.001, 1e9}, "seconds": {0.01, 1e9},
}

type rule struct {
	wants   string
	accepts func(string) bool
}

var rules = map[string]rule{
	"name":       {arbiter.NameRule, arbiter.ValidName},
	"workspaces": {"* or " + arbiter.NameRule, func(s string) bool { return s == "*" || arbiter.ValidName(s) }},
	"label":      {"up to 63 lower-case letters, digits and dashes", func(s string) bool { return len(validation.IsDNS1123Label(s)) == 0 }},
	"word":       {"one word", matches(`^[[:graph:]]+$`)},
	"text":       {"one line of text", oneLine},
	"path":       {"an absolute path", func(s string) bool { return strings.HasPrefix(s, "/") && oneLine(s) }},
	"subject":    {"a NATS subject without wildcards, such as fleet.prod", matches(`^[\w-]+(\.[\w-]+)*$`)},
	"mediatype":  {"a media type", matches(`^[[:alnum:]][\w.+-]*/[[:alnum:]][\w.+-]*$`)},
	"ip":         {"an IP address", parses(netip.ParseAddr)},
	"cidr":       {"a range such as 10.0.0.0/16", parses(netip.ParsePrefix)},
	"image":      {"an image's name", parses(reference.ParseNormalizedNamed)},
	"cron":       {"a cron schedule such as */30 * * * *", validSchedule},
	"nats":       {"nats://, tls://, ws:// or wss:// URLs, with commas between them", validServers},
	"quantity": {"a quantity such as 500m or 5Gi", func(s string) bool {
		q, err := resource.ParseQuantity(s)
		return err == nil && q.Sign() > 0
	}},
	"duration": {"a duration of a second or more, such as 720h", func(s string) bool { return Duration(s).Value() >= time.Second }},
	"repository": {"empty, or HOST/REPOSITORY with no tag", func(s string) bool {
		ref, err := registry.ParseReference(s)
		return s == "" || err == nil && ref.Reference == ""
	}},
}

func oneLine(s string) bool { return s != "" && !strings.ContainsFunc(s, unicode.IsControl) }

// matches compiles on first use, which keeps it out of every command's start.
func matches(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(s string) bool { return compiled().MatchString(s) }
}

func parses[T any](parse func(string) (T, error)) func(string) bool {
	return func(s string) bool { _, err := parse(s); return err == nil }
}

func validSchedule(s string) bool {
	if !strings.Contains(s, " ") && !strings.HasPrefix(s, "@") {
		return false // The parser panics on a time zone with nothing after it.
	}
	schedule, err := cron.ParseStandard(s)
	return err == nil && !schedule.Next(time.Now()).IsZero()
}

func validServers(list string) bool {
	for server := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return false
		}
	}
	return true
}

// relations checks what no single field shows. A field with an error of its own is zero here.
func (r *Report) relations(c *Config) {
	for _, life := range []struct {
		kind          string
		length, renew Duration
	}{{"ca", c.PKI.CADuration, c.PKI.CARenewBefore}, {"cert", c.PKI.CertDuration, c.PKI.CertRenewBefore}} {
		if life.length != "" && life.renew.Value() >= life.length.Value() {
			r.fail("pki."+life.kind+"_renew_before", "must be shorter than pki.%s_duration (%s)", life.kind, life.length)
		}
	}
	if limits, requests := c.Deployment.Resources.Limits, c.Deployment.Resources.Requests; limits != (Quantities{}) {
		for _, q := range [][3]string{{"cpu", requests.CPU, limits.CPU}, {"memory", requests.Memory, limits.Memory}} {
			request, _ := resource.ParseQuantity(q[1])
			if limit, err := resource.ParseQuantity(q[2]); err == nil && request.Cmp(limit) > 0 {
				r.fail("deployment.resources.requests."+q[0], "must not exceed its limit (%s)", q[2])
			}
		}
	}
	if port := c.Deployment.Service.ChannelNodePort; port != 0 && (port < 30000 || port > 32767) {
		r.warn("deployment.service.channel_nodeport", "is outside Kubernetes' usual range, 30000 to 32767")
	}
	var limited []string
	for _, quota := range c.AccessPolicy.Quotas {
		limited = append(limited, quota.Workspace)
	}
	r.workspaces(c, "access_policy.max_concurrent_claims_per_workspace[%d].workspace", limited)
	r.workspaces(c, "access_policy.priority_order[%d]", c.AccessPolicy.PriorityOrder)
	if accepted := c.AccessPolicy.ClaimsAcceptedFrom; accepted != nil && len(accepted) == 0 {
		r.warn("access_policy.claims_accepted_from", "is empty, so every claim is refused")
	}
}

func (r *Report) workspaces(c *Config, pathFormat string, names []string) {
	for i, name := range names {
		switch path := fmt.Sprintf(pathFormat, i); {
		case name == "":
		case slices.Contains(names[:i], name):
			r.fail(path, "names %s a second time", name)
		case !c.Policy().Accepts(name):
			r.warn(path, "%s is not in claims_accepted_from", name)
		}
	}
}

// Policy returns the rules by which claims are granted.
func (c *Config) Policy() arbiter.Policy {
	p := arbiter.Policy{Fleets: c.Fleets, Accepted: c.AccessPolicy.ClaimsAcceptedFrom, Quotas: map[string]int{}, Priority: map[string]int{}}
	for _, quota := range c.AccessPolicy.Quotas {
		p.Quotas[quota.Workspace] = quota.Quota
	}
	for i, name := range c.AccessPolicy.PriorityOrder {
		p.Priority[name] = len(c.AccessPolicy.PriorityOrder) - i
	}
	return p
}
