package web

import (
	"time"

	"rsscloud/cloud"
)

type blockList struct {
	Viewer cloud.Token  `json:"-"`
	Blocks []blockEntry `json:"blocks" doc:"Newest first."`
}

type blockEntry struct {
	Target string    `json:"target"`
	Note   string    `json:"note"`
	By     string    `json:"by" doc:"The name of the token that made it."`
	Time   time.Time `json:"time"`
}

func (h *Handler) listBlocks(r request, op cloud.Operator) (blockList, error) {
	blocks, err := h.core.Blocks.List(r.context())
	if err != nil {
		return blockList{}, err
	}
	entries := convertAll(blocks, func(b cloud.Block) blockEntry {
		return blockEntry{Target: b.Target, Note: b.Note, By: b.By, Time: b.At.UTC()}
	})
	return blockList{Viewer: op.Token, Blocks: entries}, nil
}

func (h *Handler) block(r request, op cloud.Operator) (done, error) {
	target, err := h.core.Blocks.Block(r.context(), op, r.form.Get("target"), r.form.Get("note"))
	return done{Target: target, nextPath: "/admin/blocks"}, err
}

func (h *Handler) unblock(r request, op cloud.Operator) (done, error) {
	target, err := h.core.Blocks.Unblock(r.context(), op, r.form.Get("target"))
	return done{Target: target, nextPath: "/admin/blocks"}, err
}
