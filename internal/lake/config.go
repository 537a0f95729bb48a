package lake

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/textfile"
)

// completed adds what is configured under a catalog's name, secrets above all,
// to the properties given in its statement.
func completed(name string, given map[string]string) (map[string]string, error) {
	found, err := configured(name)
	switch {
	case len(given) > 0 && fault.CodeOf(err) == fault.UndefinedObject, err == nil && leadsElsewhere(given, found):
		return given, nil
	case err != nil:
		return nil, err
	}
	return merged(found, given), nil
}

// leadsElsewhere reports whether the given properties describe another catalog than
// the configured ones, whose secrets must go only to the addresses that they are for.
func leadsElsewhere(given, found map[string]string) bool {
	if a, b := catalogType(given), catalogType(found); a != "" && b != "" && a != b {
		return true
	}
	for key, value := range given {
		if addressKey.MatchString(key) && found[key] != value && cmp.Or(found[key], found["uri"]) != "" {
			return true
		}
	}
	return false
}

var addressKey = regexp.MustCompile(`(ur[il]|endpoint)$`)

// configured returns the properties of a catalog as PyIceberg would find them:
// from the first .pyiceberg.yaml, overridden by PYICEBERG_CATALOG__NAME__KEY
// variables. A catalog that is in no such file is sought in .iceberg-go.yaml.
func configured(name string) (map[string]string, error) {
	home, _ := os.UserHomeDir() // without one, that place is passed over
	properties, seen, err := fromFile(name, ".pyiceberg.yaml", os.Getenv("PYICEBERG_HOME"), home, ".")
	if err == nil && len(properties) == 0 {
		var also string
		properties, also, err = fromFile(name, ".iceberg-go.yaml", os.Getenv("GOICEBERG_HOME"), home)
		seen += also
	}
	if err != nil {
		return nil, err
	}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		parts := strings.SplitN(strings.ToLower(key), "__", 3)
		if len(parts) == 3 && parts[0] == "pyiceberg_catalog" && dashed(parts[1]) == dashed(name) {
			properties[dashed(strings.ReplaceAll(parts[2], "__", "."))] = value
		}
	}
	if len(properties) == 0 {
		return nil, fault.New(fault.UndefinedObject, "catalog %q is not configured", name).
			WithHint("%sAdd %s, or describe the catalog in ~/.pyiceberg.yaml. The practice lake's catalog is '%s'.", seen, propertiesExample, SandboxCatalog)
	}
	return properties, nil
}

func dashed(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

var yamlLine = regexp.MustCompile(`line \d+`)

// flatten adds a node's values to properties, joining nested keys with dots.
func flatten(properties map[string]string, key string, node *yaml.Node) {
	if node.Kind == yaml.AliasNode && node.Alias.Kind == yaml.ScalarNode {
		node = node.Alias
	}
	switch node.Kind {
	case yaml.ScalarNode:
		properties[key] = node.Value
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			flatten(properties, key+"."+dashed(node.Content[i].Value), node.Content[i+1])
		}
	}
}

// fromFile returns a catalog's properties from the first of dirs that has the file.
// seen starts a hint by saying which catalogs that file has.
func fromFile(name, file string, dirs ...string) (properties map[string]string, seen string, _ error) {
	properties = map[string]string{}
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		path := filepath.Join(dir, file)
		text, err := textfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, "", unreadable("configuration file", path, err)
		}
		if err := textfile.Check(path, text); err != nil {
			return nil, "", err
		}
		var config struct {
			Catalog map[string]map[string]yaml.Node `yaml:"catalog"`
		}
		if err := yaml.Unmarshal(text, &config); err != nil {
			// The parser's message quotes the text, which may be a secret.
			return nil, "", fault.New(fault.InvalidParameter, "configuration file %s is invalid%s", path, strings.Replace(yamlLine.FindString(err.Error()), "line", " at line", 1)).
				WithHint("%sEach catalog is a name under the key \"catalog\", with its properties under the name. Indent with spaces, not tabs.", textfile.Lookalike(text))
		}
		names := slices.Sorted(maps.Keys(config.Catalog))
		seen = choices(`The names under "catalog" in `+path, names) + " "
		if match, ok := matchName(name, names); ok {
			for key, node := range config.Catalog[match] {
				flatten(properties, strings.ToLower(key), &node)
			}
		}
		break
	}
	return properties, seen, nil
}
