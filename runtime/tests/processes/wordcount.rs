use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::example;
use crate::support::within_deadline;

fn file(name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// Whether it succeeded, and what it printed to standard output and standard error.
fn wordcount(paths: Vec<PathBuf>) -> (bool, String, String) {
    let (mut command, (sender, outputs)) = (example("wordcount", ""), std::sync::mpsc::channel());
    within_deadline(move || Ok(sender.send(command.args(paths).output()?)?));
    let output = outputs.recv().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

#[test]
fn counts_words_as_they_are_spelled() {
    let files = vec![
        file("a.txt", "\u{FEFF}the The\tthe,\r\n\r\nnaïve\x0Bthe\x0Cno\u{A0}break  the"),
        file("empty.txt", ""),
        file("b.txt", "naïve"),
    ];
    let expected = "3\tthe\n2\tnaïve\n1\tThe\n1\tno\u{A0}break\n1\tthe,\n";
    assert_eq!(wordcount(files), (true, expected.to_owned(), "8 words, 5 distinct\n".to_owned()));
}

#[test]
fn words_and_characters_survive_the_ends_of_chunks() {
    let words = (0..150_000).map(|n| "é€".repeat(1 + n % 3)).chain(["€".repeat(300_000)]);
    let words = Vec::from_iter(words);
    let mut expected = BTreeMap::new();
    words.iter().for_each(|word| *expected.entry(word.as_str()).or_insert(0) += 1);

    let (ok, printed, _) = wordcount(vec![file("one-line.txt", words.join(" "))]);
    let lines = printed.lines().map(|line| line.split_once('\t').unwrap());
    assert!(ok && expected == lines.map(|(count, word)| (word, count.parse().unwrap())).collect());
}

#[test]
fn reads_the_readme_by_default() {
    let (ok, printed, _) = wordcount(Vec::new());
    assert!(ok && printed.lines().any(|line| line.ends_with("\tcatchment")));
}

#[test]
fn a_bad_file_is_an_error_that_names_it() {
    let missing = Path::new(env!("CARGO_TARGET_TMPDIR")).join("missing.txt");
    for (bad, cause) in [(missing, "os error"), (file("latin1.txt", b"caf\xE9"), "not valid UTF-8")]
    {
        let (ok, printed, error) = wordcount(vec![file("good.txt", "word"), bad.clone()]);
        assert!(!ok && printed.is_empty());
        assert!(error.starts_with(&format!("wordcount: {}: ", bad.display())), "{error}");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn reads_standard_input_for_a_dash_and_has_help() {
    let mut command = example("wordcount", "");
    within_deadline(move || {
        let stdin = fs::File::open(file("stdin.txt", "b a b"))?;
        assert_eq!(command.arg("-").stdin(stdin).output()?.stdout, b"2\tb\n1\ta\n");
        Ok(())
    });
    let (ok, printed, _) = wordcount(vec!["--help".into()]);
    assert!(ok && printed.contains("Usage:"));
}
