//! `managedFields` as a guide through an object: who owns each part, and which parts merge rather than replace.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use crate::fields::{items, text};

/// The name under which Argo CD applies, so that either can take over from the other.
pub const FIELD_MANAGER: &str = "argocd-controller";

/// The server's name for whoever wrote an object before it had any `managedFields`.
pub(crate) const UNRECORDED: &str = "before-first-apply";

pub(crate) fn entries(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

pub(crate) fn is_our_apply(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

#[derive(Clone, Copy)]
struct Owner<'a> {
    entry: &'a Value,
    ours: bool,
    below: &'a Map<String, Value>,
}

/// The managers that own one place in an object, or something below it.
#[derive(Clone, Default)]
pub(crate) struct Owners<'a>(Vec<Owner<'a>>);

impl<'a> Owners<'a> {
    pub(crate) fn of(entries: impl IntoIterator<Item = &'a Value>) -> Self {
        let owner =
            |entry: &'a Value| Some(Owner { entry, ours: is_our_apply(entry), below: entry["fieldsV1"].as_object()? });
        Self(entries.into_iter().filter_map(owner).collect())
    }

    pub(crate) fn field(&self, name: &str) -> Self {
        let key = format!("f:{name}");
        let below = |owner: &Owner<'a>| Some(Owner { below: owner.below.get(&key)?.as_object()?, ..*owner });
        Self(self.0.iter().filter_map(below).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn include_us(&self) -> bool {
        self.0.iter().any(|owner| owner.ours)
    }

    /// The other manager that wrote last.
    pub(crate) fn rival(&self) -> Option<&'a str> {
        let rivals = self.0.iter().filter(|owner| !owner.ours);
        rivals.max_by_key(|owner| text(&owner.entry["time"])).map(|owner| text(&owner.entry["manager"]))
    }

    /// Whether this is a map whose fields are owned one by one. Any other map is replaced whole by an apply.
    pub(crate) fn merge_fields(&self) -> bool {
        self.0.iter().any(|owner| owner.below.keys().any(|key| key.starts_with("f:")))
    }

    pub(crate) fn our_fields(&self) -> impl Iterator<Item = &'a str> {
        let ours = self.0.iter().filter(|owner| owner.ours);
        ours.flat_map(|owner| owner.below.keys().filter_map(|key| key.strip_prefix("f:")))
    }

    /// `None` unless this is a list whose items are owned one by one.
    pub(crate) fn list(&self) -> Option<KeyedList<'a>> {
        let mut list = KeyedList::default();
        for owner in &self.0 {
            for (key, below) in owner.below {
                let (Some((flavour @ ("k" | "v"), json)), Some(below)) = (key.split_once(':'), below.as_object())
                else {
                    continue;
                };
                let identity: Value = serde_json::from_str(json).ok()?;
                if flavour == "k" {
                    list.key_fields.extend(identity.as_object()?.keys().cloned());
                }
                list.owners.entry(identity.to_string()).or_default().0.push(Owner { below, ..*owner });
            }
        }
        (!list.owners.is_empty()).then_some(list)
    }
}

#[derive(Default)]
pub(crate) struct KeyedList<'a> {
    /// Empty for a set, whose items are their own keys.
    key_fields: BTreeSet<String>,
    owners: HashMap<String, Owners<'a>>,
}

/// An item of a live list that we own or that the manifest has.
pub(crate) struct Item<'a, 'v> {
    pub(crate) live: &'v Value,
    pub(crate) wanted: Option<&'v Value>,
    pub(crate) owners: Owners<'a>,
}

impl<'a> KeyedList<'a> {
    pub(crate) fn is_key(&self, field: &str) -> bool {
        self.key_fields.contains(field)
    }

    pub(crate) fn identity(&self, item: &Value) -> String {
        if self.key_fields.is_empty() {
            return item.to_string();
        }
        let key = self.key_fields.iter().filter_map(|name| match item.get(name) {
            None if name == "protocol" => Some((name.clone(), "TCP".into())),
            value => Some((name.clone(), value?.clone())),
        });
        Value::Object(key.collect()).to_string()
    }

    pub(crate) fn owners(&self, item: &Value) -> Owners<'a> {
        self.owners.get(&self.identity(item)).cloned().unwrap_or_default()
    }

    /// In live order, which is part of a list's meaning.
    pub(crate) fn relevant<'v>(&self, live: &'v [Value], wanted: &'v [Value]) -> Vec<Item<'a, 'v>> {
        let wanted: HashMap<_, _> = wanted.iter().map(|item| (self.identity(item), item)).collect();
        let item = |live| Item { live, wanted: wanted.get(&self.identity(live)).copied(), owners: self.owners(live) };
        live.iter().map(item).filter(|item| item.wanted.is_some() || item.owners.include_us()).collect()
    }
}

/// How near a place is to the top of an object, where maps merge even if no manager's entry shows it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Root,
    Metadata,
    LabelsOrAnnotations,
    Deeper,
}

impl Depth {
    /// `None` for the fields that only say which object this is. Listed objects lack some of them.
    pub(crate) fn enter(self, field: &str) -> Option<Self> {
        match (self, field) {
            (Self::Root, "apiVersion" | "kind") | (Self::Metadata, "name" | "namespace") => None,
            (Self::Root, "metadata") => Some(Self::Metadata),
            (Self::Metadata, "labels" | "annotations") => Some(Self::LabelsOrAnnotations),
            _ => Some(Self::Deeper),
        }
    }

    pub(crate) fn merges(self, owners: &Owners) -> bool {
        self != Self::Deeper || owners.merge_fields()
    }
}
