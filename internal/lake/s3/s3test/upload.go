package s3test

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// leastPart is the size below which S3 takes only an upload's last part.
const leastPart = 5 << 20

type upload struct {
	path  string
	begun time.Time
	parts map[string][]byte // by number
}

// Uploads returns the number of multipart uploads that are neither complete nor aborted.
func (s *Server) Uploads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.uploads)
}

// upload answers the requests of multipart uploads.
func (s *Server) upload(w http.ResponseWriter, r *http.Request, path string, body []byte) {
	id := r.URL.Query().Get("uploadId")
	u, begun := s.uploads[id]
	switch {
	case r.URL.Query().Has("uploads"):
		id = rand.Text()
		s.uploads[id] = &upload{path, time.Now(), map[string][]byte{}}
		_, _ = fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", id) // into memory
	case !begun:
		Refuse(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodPut:
		u.parts[r.URL.Query().Get("partNumber")] = body
		w.Header().Set("ETag", etag(body))
	case r.Method == http.MethodDelete:
		delete(s.uploads, id)
		w.WriteHeader(http.StatusNoContent)
	default:
		var list struct {
			Part []struct{ PartNumber, ETag string }
		}
		var whole []byte
		valid := xml.Unmarshal(body, &list) == nil
		for i, p := range list.Part {
			part := u.parts[p.PartNumber]
			valid = valid && p.ETag == etag(part) && (len(part) >= leastPart || i == len(list.Part)-1)
			whole = append(whole, part...)
		}
		if !valid {
			Refuse(w, http.StatusBadRequest, "InvalidPart")
			return
		}
		s.store(path, whole)
		delete(s.uploads, id)
		_, _ = fmt.Fprintf(w, "<CompleteMultipartUploadResult><ETag>%s</ETag></CompleteMultipartUploadResult>", etag(whole)) // into memory
	}
}

// listUploads lists by ID, where S3 lists by key.
func (s *Server) listUploads(w io.Writer, bucket string, query url.Values) {
	type entry struct{ Key, UploadId, Initiated string }
	var page struct {
		XMLName                           xml.Name `xml:"ListMultipartUploadsResult"`
		IsTruncated                       bool
		NextKeyMarker, NextUploadIdMarker string
		Upload                            []entry
	}
	for _, id := range slices.Sorted(maps.Keys(s.uploads)) {
		u := s.uploads[id]
		if !strings.HasPrefix(u.path, bucket+"/"+query.Get("prefix")) || id <= query.Get("upload-id-marker") {
			continue
		}
		if page.IsTruncated = len(page.Upload) == pageSize; page.IsTruncated {
			break
		}
		page.NextKeyMarker, page.NextUploadIdMarker = u.path[len(bucket)+1:], id
		page.Upload = append(page.Upload, entry{page.NextKeyMarker, id, stamp(u.begun)})
	}
	_ = xml.NewEncoder(w).Encode(page) // plain strings, into memory
}

func etag(data []byte) string { return fmt.Sprintf(`"%x"`, sha256.Sum256(data)) }
