use std::{fs, path::Path, time::Duration};

use super::*;

fn shell(script: &str, folder: &Path) -> Credentials {
    let exec = Exec {
        command: "sh".into(),
        args: vec!["-c".into(), script.into()],
        env: vec![("RUNS".into(), folder.join("runs").display().to_string())],
        ..Exec::default()
    };
    Credentials::new(Sources { exec: Some(exec), ..Sources::default() })
}

/// The token is the number of the run.
fn counting(more_status: &str, folder: &Path) -> Credentials {
    shell(
        &format!(r#"echo >> "$RUNS"; printf '{{"status":{{"token":"%s"{more_status}}}}}' $(wc -l < "$RUNS")"#),
        folder,
    )
}

async fn header(credentials: &Credentials) -> HeaderValue {
    credentials.current().await.unwrap().authorization.clone().unwrap()
}

async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn requests_share_one_run_until_it_expires() {
    let folder = tempfile::tempdir().unwrap();
    let expiry = jiff::Timestamp::now() + Duration::from_secs(600);
    let credentials = counting(&format!(r#","expirationTimestamp":"{expiry}""#), folder.path());
    for value in futures::future::join_all((0..20).map(|_| header(&credentials))).await {
        assert_eq!(value, "Bearer 1");
    }
    pass(Duration::from_secs(300)).await;
    assert_eq!(header(&credentials).await, "Bearer 1");
    pass(Duration::from_secs(300)).await;
    assert_eq!(header(&credentials).await, "Bearer 2");
}

#[tokio::test]
async fn the_old_token_outlasts_a_bad_renewal_until_it_expires_or_is_refused() {
    for (later_runs, cause) in [("exit 1", "exit status"), ("exec sleep 600", "did not end")] {
        for is_refused in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let expiry = jiff::Timestamp::now() + Duration::from_secs(600);
            let status = format!(r#"{{"status":{{"token":"only","expirationTimestamp":"{expiry}"}}}}"#);
            let credentials = shell(&format!(r#"mkdir "$RUNS" || {later_runs}; echo '{status}'"#), folder.path());
            let first = credentials.current().await.unwrap();
            pass(first.renew_at.unwrap() - Instant::now()).await;
            let hangs = later_runs.contains("sleep");
            if hangs {
                tokio::time::pause();
            }
            for _ in 0..2 {
                assert!(Arc::ptr_eq(&credentials.current().await.unwrap(), &first));
            }

            match is_refused {
                true => assert!(credentials.replace(&first)),
                false if hangs => tokio::time::sleep_until(first.expires_at.unwrap()).await,
                false => pass(first.expires_at.unwrap() - Instant::now()).await,
            }
            assert!(credentials.current().await.err().unwrap().to_string().contains(cause));
            if hangs {
                tokio::time::resume();
            }
        }
    }
}

#[tokio::test]
async fn refusals_renew_but_not_in_a_loop() {
    let folder = tempfile::tempdir().unwrap();
    let credentials = counting("", folder.path());
    let first = credentials.current().await.unwrap();
    assert!(credentials.replace(&first) && credentials.replace(&first));
    assert_eq!(header(&credentials).await, "Bearer 2");

    let second = credentials.current().await.unwrap();
    assert!(!credentials.replace(&second));
    pass(RENEWAL_PAUSE).await;
    assert!(credentials.replace(&second));
    assert_eq!(header(&credentials).await, "Bearer 3");
}

#[tokio::test]
async fn a_programs_output_stays_out_of_errors() {
    let folder = tempfile::tempdir().unwrap();
    for (script, cause) in [
        ("echo hunter2; echo hunter2 >&2; exit 3", "exit status: 3"),
        (r#"echo '{"status":"hunter2"}'"#, "did not print an ExecCredential"),
        (r#"echo '{"status":{}}'"#, "neither"),
        ("yes hunter2", "1 MiB"),
    ] {
        let message = shell(script, folder.path()).current().await.err().unwrap().to_string();
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hanging_program_is_given_up() {
    let folder = tempfile::tempdir().unwrap();
    let error = shell("exec sleep 600", folder.path()).current().await.err().unwrap();
    assert!(error.to_string().contains("did not end"), "{error}");
}

#[tokio::test]
async fn a_token_file_is_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("token");
    fs::write(&path, "old\r\n").unwrap();
    let files = Files { token: Some(path.clone()), ..Files::default() };
    let credentials = Credentials::new(Sources { files, ..Sources::default() });
    assert_eq!(header(&credentials).await, "Bearer old");
    fs::write(&path, "new").unwrap();
    pass(Duration::from_secs(61)).await;
    assert_eq!(header(&credentials).await, "Bearer new");
}

#[test]
fn fixed_credentials() {
    let basic = Credential::default().with_password("user", "pass:word").unwrap();
    assert_eq!(basic.authorization.unwrap(), "Basic dXNlcjpwYXNzOndvcmQ=");
    assert!(Credential::default().with_token("a\r\nimpersonate-user: b").is_err());

    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap());
    let with = |key: &rcgen::KeyPair| {
        Credential::default().with_certificate(own.cert.pem().as_bytes(), key.serialize_pem().as_bytes())
    };
    assert!(with(&own.signing_key).unwrap().identity.is_some());
    assert!(with(&other.signing_key).err().unwrap().to_string().contains("does not go with"));
}
