import shutil

import pytest

from benchmarks import sync as benchmark
from memory_fts import InvalidInputError, MemoryStore
from memory_fts.sync import folder_files

from ..helpers import GITHUB_TOKEN, assert_sound, fill, found, posix_only, run
from .sharing import folder_bytes, git, shell, state


def written(folder):
    return {file: file.stat().st_ino for file in folder.rglob("*.jsonl")}


def test_memories_travel_with_their_author_and_each_store_writes_only_its_own(a, b, folder):
    memory = a.store("Deploys need the VPN").id
    own = a.sync(folder)["store"]
    before = written(folder)
    report = b.sync(folder)
    assert (report["imported"], report["authors"], b.get(memory)["author"]) == (1, {"a": 1}, "a")
    assert {file.parent.name for file in written(folder)} == {own, report["store"]} != {own}
    assert before.items() < written(folder).items()
    b.feedback(memory, True)
    b.sync(folder)
    assert a.sync(folder)["updated"] == 1 and state(a) == state(b)


def test_few_changes_rewrite_few_files_and_a_days_further_recalls_none(a, b, folder, monkeypatch):
    fill(a, [f"note {n}" for n in range(400)])
    for store in (a, b, a):
        store.sync(folder)
    a.recall("note", limit=1)
    for store in (a, b, a):
        store.sync(folder)
    a.recall("note", limit=1)
    assert a.sync(folder)["files_written"] == 0
    shell(a, "UPDATE memories SET pinned = 1 WHERE seq = 200")
    fill(a, ["loaded in bulk"])
    assert a.sync(folder)["files_written"] == 2
    read, real = [], folder_files.read
    monkeypatch.setattr(folder_files, "read", lambda path: read.append(path) or real(path))
    report = b.sync(folder)
    assert (report["imported"], report["updated"], report["files_written"]) == (1, 1, 2)
    assert len(set(read)) == 4 and state(a) == state(b)


def test_rows_with_any_seq_are_written(a, b, folder):
    for seq in (-(2**62), -100, -99, 0, 99, 100, 2**62):
        insert = "INSERT INTO memories (seq, content, category) VALUES (?, ?, 'fact')"
        shell(a, insert, seq, f"row {seq}")
    a.sync(folder)
    assert b.sync(folder)["imported"] == 7 == folder_bytes(folder).count(b'"row ') / 2


DAMAGE = {
    "empty": lambda data: b"",
    "cut in a line": lambda data: data[:-20],
    "cut at a line": lambda data: b"".join(data.splitlines(True)[:-1]),
    "a letter": lambda data: data.replace(b"two", b"twp"),
    "zeros": lambda data: bytes(len(data)),
    "conflict": lambda data: b"<<<<<<< HEAD\n" + data + b"=======\n>>>>>>> main\n",
    "newer": lambda data: data.replace(b'sync":3', b'sync":4'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_skipped_until_it_is_whole(a, b, folder, damage):
    fill(a, ["one", "two"])
    a.sync(folder)
    [file] = written(folder)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    for _ in range(2):
        [problem] = b.sync(folder)["problems"]
        assert f"{file.parent.name}/{file.name}" in problem and found(b) == []
    assert a.sync(folder)["files_written"] == 1
    assert b.sync(folder)["problems"] == [] and state(b) == state(a)


def test_line_endings_that_git_changed_are_no_damage(a, b, folder):
    a.store("one\r\ntwo\u2028three")
    a.sync(folder)
    [file] = written(folder)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert b.sync(folder)["imported"] == 1 and a.sync(folder)["files_written"] == 0


def test_missing_files_erase_nothing_and_are_written_again(a, b, folder):
    a.store("one")
    for store in (a, b, a):
        store.sync(folder)
    shutil.rmtree(folder)
    assert [store.sync(folder)["files_written"] for store in (a, b)] == [1, 1]
    assert found(a) == found(b) == ["one"]


def test_what_comes_in_passes_the_checks_of_an_import(opened, b, folder):
    careless = opened("careless", allow_secrets=True)
    fill(careless, ["fine", f"the token is {GITHUB_TOKEN}"])
    lines = list(state(careless).values())
    lines += [{"content": "typed"}, {**lines[0], "id": "another", "category": "odd"}]
    folder_files.write(folder / "other" / "x.jsonl", folder_files.Header(None, []), lines)
    (folder / "export.jsonl").write_text("{}")
    for _ in range(2):
        report = b.sync(folder)
        assert report["skipped"] == 4 and GITHUB_TOKEN not in str(report) and found(b) == ["fine"]


@posix_only
def test_links_are_not_followed(a, folder, tmp_path):
    a.store("one")
    own = folder / a.sync(folder)["store"]
    own.rename(tmp_path / "elsewhere")
    own.symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InvalidInputError, match="is a link"):
        a.sync(folder)


def test_erased_text_leaves_the_folder_once_each_store_has_synced(a, b, folder):
    memory = a.store("the kraken sleeps").id
    for store in (a, b):
        own = folder / store.sync(folder)["store"]
    shutil.copy(own / "memories-00000.jsonl", own / "memories-00000 (conflicted copy).jsonl")
    shutil.copy(own / "memories-00000.jsonl", own / "memories-00007.jsonl.partial")
    a.forget(memory, erase=True)
    a.sync(folder)
    assert found(a) == [] and b.sync(folder)["removed"] == 1
    assert b"kraken" not in folder_bytes(folder) and memory.encode() in folder_bytes(folder)
    assert_sound(b)


def test_a_copy_writes_files_of_its_own_even_at_the_same_path(opened, folder, tmp_path):
    with opened("a") as first:
        first.store("one")
        name = first.sync(folder)["store"]
    (tmp_path / "a").rename(tmp_path / "moved")
    shutil.copytree(tmp_path / "moved", tmp_path / "a")
    assert opened("a").sync(folder)["store"] != name == opened("moved").sync(folder)["store"]


def test_a_recovered_backup_catches_up_from_its_own_files(a, folder, tmp_path):
    erased = a.store("erased later").id
    name = a.sync(folder)["store"]
    backup = a.backup(tmp_path / "backup.db")
    a.feedback(a.store("stored later").id, True)
    a.forget(erased, erase=True)
    a.sync(folder)
    before = state(a)
    a.recover(backup)
    assert found(a) == ["erased later"]
    assert a.sync(folder)["store"] == name and state(a) == before


def test_nothing_outside_the_project_leaves(a, folder):
    private = [a.store(f"private {name}", project=name).id for name in ("*", "home", "home")]
    a.store("shared", project="shop")
    a.forget(private[2], erase=True)
    a.sync(folder, project="shop")
    left = folder_bytes(folder).decode()
    assert "shared" in left and not [text for text in ("private", "home", *private) if text in left]


def test_nothing_outside_the_project_comes_in_or_is_changed(a, b, folder, tmp_path):
    edited, erased, gone = (a.store(text, project="home").id for text in ("one", "two", "three"))
    for store in (a, b):
        store.sync(tmp_path / "everything")
    before = state(b)
    a.update(edited, project="shop", pinned=True)
    a.update(erased, project="shop")
    for memory in (erased, gone, a.store("never seen", project="home").id):
        a.forget(memory, erase=True)
    a.store("global")
    a.store("other", project="home")
    for project in ("shop", "home"):  # earlier versions let both into one folder
        a.sync(tmp_path / project, project=project)
        shutil.copytree(tmp_path / project, folder, dirs_exist_ok=True)
    report = b.sync(folder, project="shop")
    assert state(b) == before and (report["outside"], report["files_written"]) == (2, 0)


def test_a_memory_that_moves_out_stops_being_shared_until_it_is_back(a, b, folder):
    memory = a.store("one", project="shop").id
    own = folder / a.sync(folder, project="shop")["store"]
    b.sync(folder, project="shop")
    a.update(memory, project="home")
    b.feedback(memory, True)
    for store in (b, a, b):
        store.sync(folder, project="shop")
    assert folder_bytes(own) == b"" and b.get(memory)["project"] == "shop"
    assert a.get(memory)["useful_count"] == 0
    a.update(memory, project="shop")
    assert a.sync(folder, project="shop")["updated"] == 1 == a.get(memory)["useful_count"]


@pytest.mark.parametrize("project", ["auto", "", " "])
def test_a_name_that_means_no_project_shares_nothing(a, folder, monkeypatch, project):
    a.store("private")
    monkeypatch.chdir(a.path.parent)
    with pytest.raises(InvalidInputError, match="names no project"):
        a.sync(folder, project=project)
    assert not folder.exists()


def test_a_project_that_was_renamed_leaves_no_old_files(a, folder):
    a.store("one", project="till")
    a.store("two", project="shop")
    old = folder / a.sync(folder, project="till")["store"]
    a.merge_projects("till", "shop")
    a.sync(folder, project="shop")
    assert folder_bytes(old) == b"" and folder_bytes(folder).count(b'"one"') == 1


def test_two_projects_that_are_spelled_alike_stay_apart(a, b, folder):
    insert = "INSERT INTO memories (content, category, project) VALUES (?, 'fact', ?)"
    shell(a, insert, "theirs", "Shop")
    a.sync(folder, project="Shop")
    for project in ("shop", "Shop"):
        shell(b, insert, "ours", project)
    assert b.sync(folder, project="shop")["outside"] == 1


def test_a_sync_that_is_cut_off_is_finished_by_the_next(a, b, folder):
    fill(a, [f"note {n}" for n in range(150)])

    def stop(stage, done, total):
        if done == 1:
            raise KeyboardInterrupt

    for store in (a, b):
        with pytest.raises(KeyboardInterrupt):
            store.sync(folder, progress=stop)
        store.sync(folder)
    assert state(b) == state(a) and len(written(folder)) == 4


def test_the_benchmark_runs(tmp_path):
    report = benchmark.measure(tmp_path, size=100, rounds=1)
    assert report["same"] and report["sender"]["share_of_export_bytes"] > 0
    assert report["sender_again"]["share_of_export_bytes"] == 0


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_two_clones_share_memories_through_git(tmp_path, monkeypatch):
    def opened(clone):
        monkeypatch.chdir(tmp_path / clone)
        return MemoryStore(tmp_path / f"{clone}.db", project="auto", author=clone)

    def share(clone):
        git(tmp_path / clone, "pull", "--no-rebase", "--no-edit")
        arguments = ["sync", ".memory", "--project", "auto", "--db", tmp_path / f"{clone}.db"]
        said = run(*arguments, cwd=tmp_path / clone).stdout
        git(tmp_path / clone, "add", "-A")
        git(tmp_path / clone, "commit", "-m", "Share memories")
        return said

    # The first has no remote at first, so it names the project after its folder.
    git(tmp_path, "init", "laptop")
    git(tmp_path / "laptop", "commit", "--allow-empty", "-m", "Start")
    with opened("laptop") as laptop:
        memory = laptop.store("port 80").id
    git(tmp_path, "clone", "--bare", "laptop", "shop.git")
    git(tmp_path / "laptop", "remote", "add", "origin", tmp_path / "shop.git")
    git(tmp_path / "laptop", "push", "-u", "origin", "main")
    share("laptop")
    git(tmp_path / "laptop", "push")
    git(tmp_path, "clone", "shop.git", "desktop")
    assert "New from laptop (1)." in share("desktop")
    for clone, port in (("laptop", 81), ("desktop", 82)):
        with opened(clone) as store:
            store.update(memory, content=f"port {port}")
    share("laptop")
    git(tmp_path / "laptop", "push")
    assert "Rival corrections: 1" in share("desktop")  # after a merge commit, with no conflict
    git(tmp_path / "desktop", "push")
    share("laptop")
    with opened("laptop") as laptop, opened("desktop") as desktop:
        assert laptop.project != desktop.project and found(laptop) == found(desktop) == ["port 82"]


def test_erased_words_that_came_back_on_a_correction_leave_no_bytes(a, b, folder, tmp_path):
    old = a.store("The first version").id
    a.feedback(old, True, query="narwhal")
    a.sync(folder)
    b.sync(folder)
    b.update(old, content="The second version")
    b.sync(folder)
    a.forget(old, erase=True)
    for store in (a, b, a):
        store.sync(folder)
    assert [hit.content for hit in a.recall("second")] == ["The second version"]
    files = (file for file in tmp_path.rglob("*") if file.is_file())
    assert [file for file in files if b"narwhal" in file.read_bytes()] == []


@posix_only
def test_a_store_keeps_its_name_when_its_files_change_their_mode(a, folder):
    memory = a.store("the kraken sleeps").id
    name = a.sync(folder)["store"]
    a.path.with_name("memory.db-sync").chmod(0o400 | 0o200 | 0o040)
    a.forget(memory, erase=True)
    assert a.sync(folder)["store"] == name and b"kraken" not in folder_bytes(folder)


def test_every_sync_says_where_erased_text_stays(a, b, folder):
    memory = a.store("the kraken sleeps").id
    a.sync(folder)
    abandoned = b.sync(folder)["store"]
    a.sync(folder)
    a.forget(memory, erase=True)
    for _ in range(2):
        assert f"stays in {abandoned} " in a.sync(folder)["warnings"][0]
    shutil.rmtree(folder / abandoned)
    assert a.sync(folder)["warnings"] == []


@pytest.mark.parametrize("lines", [b"x" * 1000, b"\n"])
def test_a_huge_file_is_named_and_skipped(a, folder, lines):
    (folder / "other").mkdir(parents=True)
    with (folder / "other" / "big.jsonl").open("wb") as file:
        file.write(lines)
        file.truncate(180_000_000)
    assert "other/big.jsonl: it is not a plain file of at most" in a.sync(folder)["problems"][0]


@pytest.mark.parametrize("heard_first", [True, False])
def test_use_on_any_of_my_machines_keeps_a_memory_from_being_pruned(a, b, folder, heard_first):
    fill(a, [{"content": text, "created_at": "2020-01-01"} for text in ("used", "unused")])
    for store in (a, b):
        store.sync(folder)
    a.recall("used")
    for store in (a, b) if heard_first else ():
        store.sync(folder)
    b.prune(apply=True)
    for store in (b, a, b):
        store.sync(folder)
    assert found(a) == found(b) == ["used"] and state(a) == state(b)
