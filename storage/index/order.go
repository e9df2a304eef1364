package index

// sortItems fills order, rows, starts and keys. A textual tag's keys become its entries.
func (e *encoder) sortItems(staged *stagedColumn) {
	e.rankTexts(staged.texts)
	resize(&e.order, len(staged.keys))
	resize(&e.rows, len(staged.keys))
	e.starts, e.keys = e.starts[:0], e.keys[:0]
	least, greatest := int64(0), int64(len(e.texts)-1)
	if len(e.texts) > 0 {
		for i, text := range staged.keys {
			staged.keys[i] = int64(e.ranks[text])
		}
	} else {
		least, greatest = staged.keys[0], staged.keys[0]
		for _, key := range staged.keys {
			least, greatest = min(least, key), max(greatest, key)
		}
	}
	if spread := uint64(greatest - least); spread < uint64(2*len(staged.keys)) {
		e.sortByCounting(staged, least, int(spread)+1)
	} else {
		e.sortByRadix(staged)
	}
	e.starts = append(e.starts, uint64(len(staged.keys)))
}

func (e *encoder) sortByCounting(staged *stagedColumn, least int64, values int) {
	next, total := zeroed(&e.codes, values), uint32(0)
	for _, key := range staged.keys {
		next[key-least]++
	}
	for i, count := range next {
		if count > 0 {
			e.starts, e.keys = append(e.starts, uint64(total)), append(e.keys, unsigned(least+int64(i)))
		}
		next[i], total = total, total+count
	}
	order, rows, from := e.order, e.rows[:len(e.order)], staged.rows[:len(staged.keys)]
	for item, key := range staged.keys {
		at := next[key-least]
		order[at], rows[at], next[key-least] = uint32(item), from[item], at+1
	}
}

func (e *encoder) sortByRadix(staged *stagedColumn) {
	list := e.start(len(staged.keys))
	for i, key := range staged.keys {
		list[i] = keyed{unsigned(key), uint32(i)}
	}
	list = e.sort()
	starts, keys := resize(&e.starts, len(list)), resize(&e.keys, len(list)+1)
	entries, previous := 0, ^list[0].key
	for i, item := range list {
		e.order[i], e.rows[i], starts[entries], keys[entries] = item.place, staged.rows[item.place], uint64(i), item.key
		entries, previous = entries+oneIf(item.key != previous), item.key
	}
	e.starts, e.keys = starts[:entries], keys[:entries]
}

func (e *encoder) rankTexts(texts []string) {
	e.texts = e.texts[:0]
	ranks := resize(&e.ranks, len(texts))
	for _, text := range e.sortTexts(texts) {
		if ranks[text.place] = uint32(text.key); int(text.key) == len(e.texts) {
			e.texts = append(e.texts, texts[text.place])
		}
	}
}
