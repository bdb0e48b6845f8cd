from hypothesis import given
from hypothesis import strategies as st
from vectors import few_cases

from seenbefore.names import folder_names


@few_cases
@given(st.sets(st.text("aA/\\. é:", min_size=1, max_size=3) | st.sampled_from(["unknown", "NUL"])))
def test_folder_names_are_distinct_and_plain(names):
    folders = [folder.casefold() for folder in folder_names(names).values()]
    assert len(set(folders) - {"unknown", "nul"}) == len(names)
    assert not any(set(f) & set("/\\:") or f[0] == "." or f[-1] in ". " for f in folders)
