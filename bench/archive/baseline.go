package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// baseline is the plain way to keep such an archive: a file opened and a request sent for each record.
type baseline struct {
	files  *hdfs.Client
	server string
}

type entry struct {
	ID       string    `json:"doc_id"`
	Title    string    `json:"title"`
	Tags     []string  `json:"tags"`
	Time     time.Time `json:"ts"`
	Path     string    `json:"hdfs_path"`
	Offset   int64     `json:"offset"`
	Length   int       `json:"length"`
	Checksum string    `json:"checksum"`
}

func (b baseline) call(method, address string, body []byte, result any) error {
	request, err := http.NewRequest(method, b.server+"/"+address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	reply, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, address, reply)
	} else if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(reply, result)
}

func (b baseline) store(root, index string, document []byte) error {
	var e entry
	if err := json.Unmarshal(document, &e); err != nil {
		return err
	}
	e.Path = path.Join(root, e.Time.Format("2006/01/02"), "part-0000.log")
	if err := b.files.MkdirAll(path.Dir(e.Path), 0o755); err != nil {
		return err
	}
	file, err := b.files.Append(e.Path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = b.files.Create(e.Path)
	}
	if err != nil {
		return err
	}
	info, err := b.files.Stat(e.Path)
	if err != nil {
		return err
	}
	e.Offset, e.Checksum = info.Size(), fmt.Sprintf("%x", sha256.Sum256(document))
	if e.Length, err = file.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(document))), document...)); err != nil {
		return err
	}
	for err = file.Close(); errors.Is(err, hdfs.ErrReplicating); err = file.Close() {
		time.Sleep(time.Millisecond)
	}
	pointer, _ := json.Marshal(e) // plain data
	return errors.Join(err, b.call(http.MethodPut, index+"/_doc/"+e.ID, pointer, nil))
}

func (b baseline) fetch(index, query string) (documents [][]byte, err error) {
	var reply struct {
		Hits struct {
			Hits []struct {
				Source entry `json:"_source"`
			}
		}
	}
	if err := b.call(http.MethodPost, index+"/_search", fmt.Appendf(nil, `{"size":%d,"query":%s}`, hits, query), &reply); err != nil {
		return nil, err
	}
	for _, hit := range reply.Hits.Hits {
		e := hit.Source
		file, err := b.files.Open(e.Path)
		if err != nil {
			return nil, err
		}
		stored := make([]byte, e.Length)
		_, err = file.ReadAt(stored, e.Offset)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		if fmt.Sprintf("%x", sha256.Sum256(stored[4:])) != e.Checksum {
			return nil, fmt.Errorf("%s: wrong checksum", e.ID)
		}
		documents = append(documents, stored[4:])
	}
	return documents, nil
}
