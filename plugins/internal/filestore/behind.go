package filestore

import (
	"io"
	"sync"
)

const (
	pieceSize = 1 << 20
	// Each file may have ownPieces waiting. With the shared ones it can take a whole row group at once.
	ownPieces    = 4
	sharedPieces = 12
)

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// room holds a token for each piece that waits in it.
type room chan struct{}

var sharedRoom = make(room, sharedPieces)

type waitingPiece struct {
	bytes []byte
	room  room
}

// writeBehind passes bytes on in whole pieces from a goroutine of its own, so that its caller does
// not wait for a disk or a DataNode. A fault shows in a later call, after which only stop may follow.
type writeBehind struct {
	to      io.Writer
	piece   []byte
	queue   chan waitingPiece // made with the first full piece
	ownRoom room
	sender  sync.WaitGroup
	failed  chan struct{}
	err     error // set before failed is closed
}

func (w *writeBehind) write(p []byte) error {
	for len(p) > 0 {
		if w.piece == nil {
			w.piece = pieces.Get().(*[pieceSize]byte)[:0]
		}
		n := min(len(p), pieceSize-len(w.piece))
		if w.piece, p = append(w.piece, p[:n]...), p[n:]; len(w.piece) < pieceSize {
			break
		}
		if w.queue == nil {
			queue := make(chan waitingPiece, ownPieces+sharedPieces)
			w.queue, w.ownRoom, w.failed = queue, make(room, ownPieces), make(chan struct{})
			w.sender.Go(func() { w.sendAll(queue) })
		}
		select {
		case w.ownRoom <- struct{}{}:
			w.queue <- waitingPiece{w.piece, w.ownRoom}
		case sharedRoom <- struct{}{}:
			w.queue <- waitingPiece{w.piece, sharedRoom}
		case <-w.failed:
			return w.err
		}
		w.piece = nil
	}
	return nil
}

// sendAll goes on after a fault, to give the shared room back.
func (w *writeBehind) sendAll(queue <-chan waitingPiece) {
	for piece := range queue {
		if <-piece.room; w.err != nil {
			continue
		}
		if w.err = w.send(piece.bytes); w.err != nil {
			close(w.failed)
		}
	}
}

func (w *writeBehind) send(piece []byte) error {
	_, err := w.to.Write(piece)
	pieces.Put((*[pieceSize]byte)(piece[:pieceSize]))
	return err
}

// stop waits for the whole pieces.
func (w *writeBehind) stop() {
	if w.queue != nil {
		close(w.queue)
		w.queue = nil
		w.sender.Wait()
	}
}

// finish passes on all that was written.
func (w *writeBehind) finish() error {
	if w.stop(); w.err == nil && w.piece != nil {
		w.err, w.piece = w.send(w.piece), nil
	}
	return w.err
}
