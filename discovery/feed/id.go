package feed

// An idFinder finds the guid, id and link among the direct children of an XML entry. It ignores deeper ones, such as
// those in Atom's <source>, because they identify something else.
type idFinder struct {
	guid  []byte // RSS's guid or Atom's id
	link  []byte
	tag   token // of the entry's child that is being read
	depth int   // how many elements with the name of tag are open
}

// readToken takes in the walker's current token, which is inside the entry.
func (f *idFinder) readToken(w *walker) {
	switch {
	case f.depth > 0:
		f.depth += w.depthChange(w.nameOf(&f.tag))
		if f.depth == 0 {
			f.readChild(w, w.text[f.tag.end:w.start])
		}
	case w.kind == startTag:
		f.tag = w.token
		f.depth = 1
	case w.kind == emptyTag:
		f.tag = w.token
		f.readChild(w, nil)
	}
}

// readChild takes in the child that f.tag opened, once its content is known.
func (f *idFinder) readChild(w *walker, content []byte) {
	if len(f.guid) > 0 {
		return
	}
	if w.isCore(&f.tag, "guid") || w.isCore(&f.tag, "id") {
		f.guid = textOf(content)
	} else if len(f.link) == 0 {
		f.link = w.pageLink(&f.tag, content)
	}
}

// id returns the entry's guid or id, or else its link.
func (f *idFinder) id() []byte {
	if len(f.guid) > 0 {
		return f.guid
	}
	return f.link
}
