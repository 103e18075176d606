package docker

import (
	"net/http"
	"strings"

	"github.com/moby/moby/api/types/swarm"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/manage"
)

// files serves secrets or configs, whose messages are alike.
type files func(*manage.Session) manage.Files

var secrets, configs = files((*manage.Session).Secrets), files((*manage.Session).Configs)

const templateDriver = "golang"

func fileObject(f manage.File) swarm.Secret {
	out := swarm.Secret{ID: f.ID, Meta: metaOf(f, f.Version()), Spec: swarm.SecretSpec{Annotations: swarm.Annotations{Name: f.Spec.Name, Labels: orEmpty(f.Spec.Labels)}, Data: f.Content}}
	if f.Spec.Template {
		out.Spec.Templating = &swarm.Driver{Name: templateDriver}
	}
	return out
}

func (of files) list(c *call) error {
	all, err := of(c.session).List(c)
	if err != nil {
		return err
	}
	all, err = filtered(c, all, tests[manage.File]{
		"id":    func(f manage.File, id string) bool { return strings.HasPrefix(f.ID, id) },
		"name":  func(f manage.File, name string) bool { return strings.HasPrefix(f.Spec.Name, name) },
		"names": func(f manage.File, name string) bool { return f.Spec.Name == name },
		"label": func(f manage.File, label string) bool { return hasLabel(f.Spec.Labels, label) },
	})
	if err != nil {
		return err
	}
	return replyList(c, all, fileObject)
}

func (of files) inspect(c *call) error {
	file, err := of(c.session).Get(c, c.id())
	if err != nil {
		return err
	}
	return c.reply(fileObject(file))
}

func (c *call) readFile() (spec slipway.FileSpec, content []byte, err error) {
	var in swarm.SecretSpec
	if err := c.decode(&in); err != nil {
		return spec, nil, err
	}
	templating := value(in.Templating).Name
	if driver := value(in.Driver).Name; driver != "" {
		err = fault.Invalid.Errorf("the secret driver %.40q is not supported: a secret is a Secret of the cluster", driver)
	} else if templating != "" && templating != templateDriver {
		err = fault.Invalid.Errorf("the template driver %.40q is not %s", templating, templateDriver)
	}
	return slipway.FileSpec{Name: in.Name, Labels: in.Labels, Template: templating != ""}, in.Data, err
}

// secretCutOff is how much of a file `docker secret create` reads. It counts on the server to refuse that much.
const secretCutOff = 2 * 500 * 1024

func (of files) create(c *call) error {
	spec, content, err := c.readFile()
	if err != nil {
		return err
	}
	if len(content) == secretCutOff && c.r.URL.Path == "/secrets/create" {
		return fault.Invalid.Errorf("secret %.80s must have fewer than %d bytes: docker cuts a longer one off there", spec.Name, secretCutOff)
	}
	file, err := of(c.session).Create(c, spec, content)
	if err != nil {
		return err
	}
	c.Notef("created %s", spec.Name)
	return c.created(swarm.SecretCreateResponse{ID: file.ID})
}

func (of files) update(c *call) error {
	version, err := c.version()
	if err != nil {
		return err
	}
	spec, content, err := c.readFile()
	if err != nil {
		return err
	}
	c.Notef("updated %s", spec.Name)
	_, err = of(c.session).Update(c, c.id(), version, spec, content)
	return err
}

func (of files) remove(c *call) error {
	file, err := of(c.session).Remove(c, c.id())
	if err != nil {
		return err
	}
	c.Notef("removed %s", file.Spec.Name)
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}
