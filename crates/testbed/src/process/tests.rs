use std::{io::Read, os::unix::process::ExitStatusExt, thread};

use super::*;
use crate::Scratch;

fn shell(script: &str, scratch: &Scratch) -> Process {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    Process::start(command, scratch.path().join("shell.log")).unwrap()
}

#[test]
fn a_missing_tool_is_named() {
    let scratch = Scratch::new().unwrap();
    let error = Process::start(Command::new("no-such-tool"), scratch.path().join("log")).err().unwrap();
    assert!(error.to_string().starts_with("`no-such-tool` was not found: put it on PATH"), "{error}");
}

#[test]
fn an_early_end_is_reported_with_the_log() {
    let scratch = Scratch::new().unwrap();
    let error = shell("echo bad flag; exit 3", &scratch).wait_until(|| false).unwrap_err().to_string();
    assert!(error.contains("exit status: 3") && error.contains("bad flag"), "{error}");
}

#[test]
fn a_child_outlives_the_thread_that_started_it_and_can_be_restarted() {
    let scratch = Scratch::new().unwrap();
    let process = thread::scope(|scope| scope.spawn(|| shell("echo up; exec sleep 600", &scratch)).join().unwrap());
    process.wait_until(|| process.log() == "up\n").unwrap();
    assert_eq!(process.terminate().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert!(process.signal(Signal::TERM).is_err());

    process.restart().unwrap();
    process.wait_until(|| process.log() == "up\nup\n").unwrap();
}

#[test]
fn the_end_of_the_parent_kills_children_and_grandchildren() {
    let mut command = Command::new("sh");
    command.args(["-c", "sleep 600 & echo started; wait"]).stdout(Stdio::piped());
    let mut run = Run::start(&mut command).unwrap();
    let mut output = run.child.stdout.take().unwrap();
    output.read_exact(&mut [0; "started\n".len()]).unwrap();

    // All that the watchdog sees of our death is that its pipe closes.
    drop(run.watchdog.0.stdin.take());
    assert_eq!(run.child.wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
    assert_eq!(output.read(&mut [0]).unwrap(), 0, "the grandchild shares this pipe");
}
