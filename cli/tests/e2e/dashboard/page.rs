//! The dashboard in a browser, as a reader sees it. Everything blocks, and panics on an error.

use argosy_testbed::{Browser, Service};

use crate::world::*;

pub(super) struct Page {
    browser: Browser,
    address: String,
}

impl Page {
    /// `route` is the URL's fragment.
    pub(super) fn open(coordinator: &Service, route: &str) -> Self {
        let address = format!("http://{}/", coordinator.api.as_ref().unwrap());
        let page = Self { browser: Browser::start().unwrap(), address };
        page.go(route);
        page.until_text("#pulse", "Live");
        page
    }

    /// Does not load the page again.
    pub(super) fn go(&self, route: &str) {
        self.browser.visit(&format!("{}#{route}", self.address)).unwrap();
    }

    pub(super) fn reload(&self) {
        let url = self.evaluate("location.href");
        self.browser.visit("about:blank").unwrap();
        self.browser.visit(url.as_str().unwrap()).unwrap();
    }

    pub(super) fn press(&self, keys: &str) {
        self.browser.press(keys).unwrap();
    }

    #[track_caller]
    pub(super) fn evaluate(&self, expression: &str) -> Value {
        self.browser.evaluate(expression).unwrap()
    }

    /// Waits until the element that `selector` names shows `text`.
    #[track_caller]
    pub(super) fn until_text(&self, selector: &str, text: &str) {
        let shown = format!("document.querySelector({})?.innerText.includes({})", json!(selector), json!(text));
        until(&format!("{selector} says {text:?}"), || self.evaluate(&shown) == true);
    }

    /// Waits until one row of the table in `part` has all of `words`, in its text or its labels.
    #[track_caller]
    pub(super) fn until_row(&self, part: &str, words: &[impl AsRef<str>]) {
        let words: Value = words.iter().map(AsRef::as_ref).collect();
        let found = format!(
            "[...document.querySelectorAll('{part} .rows > *')]
                .map((row) => [row.innerText, ...[...row.querySelectorAll('[aria-label]')].map((it) => it.ariaLabel)].join())
                .some((text) => {words}.every((word) => text.includes(word)))"
        );
        until(&format!("{part} has a row with {words}"), || self.evaluate(&found) == true);
    }

    #[track_caller]
    pub(super) fn assert_no_errors(&self) {
        assert_eq!(self.browser.errors().unwrap(), Vec::<String>::new());
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let text = self.browser.evaluate("location.hash + '\\n' + document.body.innerText.replace(/\\s+/g, ' ')");
            eprintln!("--- the page\n{text:?}\n{:?}", self.browser.errors());
        }
    }
}
