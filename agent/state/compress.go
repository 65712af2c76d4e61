package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

func compress(value any) ([]byte, error) {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	if err := json.NewEncoder(writer).Encode(value); err != nil {
		return nil, err
	}
	err := writer.Close()
	return buffer.Bytes(), err
}

func decompress(data []byte, into any) error {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	return decode(plain, into)
}
