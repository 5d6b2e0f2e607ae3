use super::*;

#[test]
fn names_stay_and_values_go() {
    let named = [("db.password", "hunter2"), ("existingSecret", "shop-database"), ("link", "Server=a;Id=b")];
    let named = named.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let secrets = Secrets::find(tempfile::tempdir().unwrap().path(), &named);
    for (message, expected) in [
        ("at db.password: hunter2, or aHVudGVyMg==", "at db.password: ***, or ***"),
        ("shop-database is missing", "shop-database is missing"),
        ("'Server=a;Id=b' does not match", "'***' does not match"),
        ("yaml: unknown anchor 'word' referenced", "yaml: unknown anchor *** referenced"),
        ("GET https://me:word@host/a@b", "GET https://***@host/a@b"),
    ] {
        assert_eq!(mask(message, &secrets), expected);
    }
}

#[test]
fn no_long_piece_of_a_secret_is_left_however_it_is_cut() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let secret: Vec<char> =
            (0..random.usize(PIECE..80)).map(|_| random.choice(['a', 'b', 'é', '語']).unwrap()).collect();
        let start = random.usize(..=secret.len() - PIECE);
        let piece = String::from_iter(&secret[start..random.usize(start + PIECE..=secret.len())]);
        let secrets = Secrets { certain: [String::from_iter(secret)].into(), ..Secrets::default() };
        assert_eq!(mask(&format!("ü <{piece}> {piece}"), &secrets), "ü <***> ***");
    }
}
