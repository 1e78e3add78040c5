package search

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine/retry"
)

// Version is a server's product and release. Where the job gives only a major version, Minor is 0,
// so that nothing is used which the server might lack.
type Version struct {
	OpenSearch   bool `json:"openSearch,omitempty"`
	Major, Minor int
}

var versionText = regexp.MustCompile(`^(opensearch|elasticsearch|es)?[-_: ]*v?(\d{1,2})(?:\.(\d{1,3}))?(?:[-.].*)?$`)

// ParseVersion reads "7", "7.x", "8.19.2-SNAPSHOT" or "opensearch-2.11". A bare major version
// below 5 is OpenSearch's, as no such Elasticsearch is supported.
func ParseVersion(text string) (Version, error) {
	parts := versionText.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return Version{}, fmt.Errorf("%q is not a version; write it as 7, 8.19 or opensearch-2.11", text)
	}
	var v Version
	v.Major, _ = strconv.Atoi(parts[2])
	v.Minor, _ = strconv.Atoi(parts[3])
	v.OpenSearch = parts[1] == "opensearch" || parts[1] == "" && v.Major < 5
	if !v.OpenSearch && v.Major < 6 {
		return v, fmt.Errorf("version %d of Elasticsearch is too old; sluice needs 6 or later", v.Major)
	}
	return v, nil
}

func (v Version) String() string {
	if v.OpenSearch {
		return fmt.Sprintf("OpenSearch %d.%d", v.Major, v.Minor)
	}
	return fmt.Sprintf("Elasticsearch %d.%d", v.Major, v.Minor)
}

// Feature names the first releases of Elasticsearch and OpenSearch that have something, each as
// major and minor.
type Feature struct{ Elasticsearch, OpenSearch [2]int }

// The features that differ between supported servers.
var (
	Typeless        = Feature{[2]int{7, 0}, [2]int{1, 0}}   // requests name no mapping type
	Clone           = Feature{[2]int{7, 4}, [2]int{1, 0}}   // the _clone API
	HiddenIndices   = Feature{[2]int{7, 7}, [2]int{1, 0}}   // index.hidden
	FieldMeta       = Feature{[2]int{7, 6}, [2]int{1, 0}}   // "meta" on a field
	AliasMustExist  = Feature{[2]int{7, 11}, [2]int{2, 12}} // must_exist when removing an alias
	PointInTime     = Feature{[2]int{7, 15}, [2]int{3, 3}}  // with slices and _shard_doc
	ExcludesVectors = Feature{[2]int{9, 2}, [2]int{99, 0}}  // hits lack vectors unless asked
)

// Has reports whether the server has the feature.
func (v Version) Has(f Feature) bool {
	since := f.Elasticsearch
	if v.OpenSearch {
		since = f.OpenSearch
	}
	return v.Major > since[0] || v.Major == since[0] && v.Minor >= since[1]
}

// Version returns the version that the job gives, or else asks the server, once.
func (c *Client) Version(ctx context.Context) (Version, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.version != nil {
		return *c.version, nil
	}
	var root struct {
		Version struct {
			Number       string `json:"number"`
			Distribution string `json:"distribution"`
		} `json:"version"`
	}
	err := c.Get(ctx, "/", nil, &root)
	switch status := Status(err); {
	case status >= 400 && status != http.StatusUnauthorized && !retry.IsTransient(err):
		return Version{}, fmt.Errorf(`the server does not tell its version, so set esVersion in the job, such as "8.19" or "opensearch-2.11": %w`, err)
	case err != nil:
		return Version{}, err
	case root.Version.Number == "":
		return Version{}, fmt.Errorf("%s does not answer as a search server does; check the endpoint, which must not name an index, or set esVersion", c.URL(""))
	}
	product := "elasticsearch-"
	if root.Version.Distribution == "opensearch" {
		product = "opensearch-"
	}
	version, err := ParseVersion(product + root.Version.Number)
	if err == nil {
		c.version = &version
	}
	return version, err
}
