package filestore_test

import (
	"io/fs"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// curlS3 makes a request of the shared bucket with another program's signature.
func curlS3(t *testing.T, method, target string) string {
	t.Helper()
	s := testenv.Shared(t, "s3", "S3")
	out, err := exec.Command("curl", "-sSf", "--noproxy", "*", "-X", method, "-H", "Content-Length: 0", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD",
		"--aws-sigv4", "aws:amz:us-east-1:s3", "-u", s.Get("S3_ACCESS_KEY")+":"+s.Get("S3_SECRET_KEY"), s.Get("S3_ENDPOINT")+"/tests"+target).Output()
	must(t, err)
	return string(out)
}

func wantNoUploads(t *testing.T, name string) {
	t.Helper()
	listing := curlS3(t, "GET", "?prefix="+strings.ReplaceAll(name[1:], "/", "%2F")+"&uploads=")
	if !strings.Contains(listing, "ListMultipartUploadsResult") || strings.Contains(listing, "<Upload>") {
		t.Fatalf("unfinished uploads: %s", listing)
	}
}

func TestS3Parts(t *testing.T) {
	place, data := testenv.S3(t), noise(15<<20+1)
	s := openPlace(t, place)
	for _, size := range []int{5 << 20, len(data)} {
		write(t, s, place.Dir+"/staged", data[:size])
		must(t, s.Publish(t.Context(), place.Dir+"/staged", place.Dir+"/out"))
		if curlS3(t, "GET", place.Dir+"/out") != string(data[:size]) {
			t.Fatalf("%d bytes came out changed", size)
		}
	}
	if listing := curlS3(t, "GET", "?prefix="+place.Dir[1:]); strings.Count(listing, "<Key>") != 1 || !strings.Contains(listing, "-4&#34;") {
		t.Fatalf("want one object of four parts: %s", listing)
	}

	f, err := s.Create(t.Context(), place.Dir+"/dropped", 0o666)
	must(t, err)
	_, err = f.Write(data)
	must(t, err)
	f.Abort()
	wantNoUploads(t, place.Dir+"/dropped")
}

func TestS3DirectoryObjects(t *testing.T) {
	place, ctx := testenv.S3(t), t.Context()
	s := openPlace(t, place)
	curlS3(t, "PUT", place.Dir+"/empty/")
	curlS3(t, "PUT", place.Dir+"/full/")
	write(t, s, place.Dir+"/full/a", []byte("a"))
	if files, err := filestore.Glob(ctx, s, place.Dir); len(files) != 1 {
		t.Fatalf("found %v (%v)", files, err)
	}
	if files, err := filestore.Glob(ctx, s, place.Dir+"/empty"); err != nil || len(files) != 0 {
		t.Fatalf("found %v (%v)", files, err)
	}
	wantError(t, s.Remove(ctx, place.Dir+"/full"), fs.ErrExist)
	must(t, s.Remove(ctx, place.Dir+"/empty"))
	must(t, s.RemoveAll(ctx, place.Dir+"/full"))
	_, err := s.Stat(ctx, place.Dir)
	wantError(t, err, fs.ErrNotExist)
}

func TestS3Logins(t *testing.T) {
	place, server := testenv.S3(t), testenv.Shared(t, "s3", "S3")
	write(t, openPlace(t, place), place.Dir+"/a", nil)
	wrong := settingsOf(place)
	wrong.HadoopConfig["fs.s3a.bucket.tests.secret.key"] = "wrong"
	wantText(t, logIn(t, wrong, place.Dir), "SignatureDoesNotMatch")
	wrong.DefaultFS = "s3a://absent"
	wantText(t, logIn(t, wrong, place.Dir), "NoSuchBucket")

	t.Setenv("AWS_ENDPOINT_URL_S3", server.Get("S3_ENDPOINT"))
	t.Setenv("AWS_ACCESS_KEY_ID", server.Get("S3_ACCESS_KEY"))
	t.Setenv("AWS_SECRET_ACCESS_KEY", server.Get("S3_SECRET_KEY"))
	t.Setenv("AWS_SESSION_TOKEN", "")
	must(t, logIn(t, filestore.Settings{DefaultFS: "s3://tests"}, place.Dir))
}

func TestCOSKeysOnS3(t *testing.T) {
	server := testenv.Shared(t, "s3", "S3")
	conforms(t, func(t *testing.T) (filestore.Store, string) {
		return openHDFS(t, "cosn://tests", map[string]string{
			"fs.cosn.bucket.endpoint_suffix": server.Get("S3_ENDPOINT"), "fs.cosn.bucket.region": "ap-guangzhou",
			"fs.cosn.userinfo.secretId": server.Get("S3_ACCESS_KEY"), "fs.cosn.userinfo.secretKey": server.Get("S3_SECRET_KEY"),
		}), testenv.S3(t).Dir
	})
}
