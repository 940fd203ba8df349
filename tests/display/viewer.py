"""What RViz 2 keeps of a marker topic, by the rules of its MarkerCommon."""

ADD, DELETE, DELETEALL, TEXT = 0, 2, 3, 9


def standing(arrays):
    shown = {}
    for array in arrays:
        keys = [(marker.ns, marker.id) for marker in array.markers]
        assert len(set(keys)) == len(keys), "RViz 2 rejects an array with a duplicate"
        for key, marker in zip(keys, array.markers, strict=True):
            if marker.action == DELETEALL:  # one that names a namespace deletes only that
                shown = {old: kept for old, kept in shown.items() if marker.ns and old[0] != marker.ns}
            elif marker.action == DELETE:
                shown.pop(key, None)
            else:
                shown[key] = marker
    return list(shown.values())


def texts(arrays, namespace=None):
    return [m.text for m in standing(arrays) if m.type == TEXT and namespace in (None, m.ns)]
