//! Which plugin renders a source, and with what environment. A plugin may read anything, so it gets the whole commit.

use argosy_model::source::Plugin as Options;
use serde_json::Value;

use super::{Context, Plan, Planned, capabilities, items, patterns, scalar, text};
use crate::failure::{Failure, Result};
use crate::plugins::{Discover, Plugin};
use crate::recipe::{Recipe, Script, Step, Tool};
use crate::tree::path;

/// A plugin's answer to whether it renders a source.
enum Claim {
    /// With the script that generates the manifests.
    Yes(Box<Script>),
    No,
    After(Box<Planned>),
}

/// `None` if the source has no `plugin` field and no plugin claims it.
pub(super) fn plan(context: &Context, options: Option<&Options>) -> Result<Option<Planned>> {
    let wanted = options.map_or("", |options| &options.name);
    let mut names: Vec<_> =
        context.plugins.keys().chain(context.supplies.sidecars.keys()).map(String::as_str).collect();
    // Argo CD goes by the sockets' file names, which puts `vault-helm` before `vault`.
    names.sort_by_cached_key(|name| format!("{name}.sock"));
    names.dedup();
    for name in names.iter().copied().filter(|name| wanted.is_empty() || *name == wanted) {
        let candidate = Candidate { context, options, name, is_named: name == wanted };
        let claim = context.plugins.get(name).map_or_else(|| candidate.as_sidecar(), |it| candidate.as_local(it));
        match claim? {
            Claim::Yes(script) => {
                return Ok(Some(Planned::Ready(Plan { recipe: Recipe::Script(*script), uses_capabilities: true })));
            }
            Claim::After(first) => return Ok(Some(*first)),
            Claim::No => {}
        }
    }
    match wanted {
        _ if options.is_none() => Ok(None),
        "" => Err(Failure::invalid("no plugin's discovery rules match the source")),
        _ if names.contains(&wanted) => {
            Err(Failure::invalid(format!("the discovery rules of the plugin {wanted} do not match the source")))
        }
        _ => Err(Failure::invalid(format!("there is no plugin {wanted:?} in --plugin-dir or --plugin-socket-dir"))),
    }
}

struct Candidate<'a> {
    context: &'a Context<'a>,
    options: Option<&'a Options>,
    name: &'a str,
    is_named: bool,
}

impl Candidate<'_> {
    fn as_local(&self, plugin: &Plugin) -> Result<Claim> {
        let Self { context, name, .. } = *self;
        let Discover { file_name, find } = &plugin.discover;
        let with_steps = |mut script: Script, steps: Vec<Option<Step>>| {
            // A plugin is the operator's, and may clone as the operator has set it up to.
            script.variables.push(("GIT_ALLOW_PROTOCOL".into(), "https:http:ssh:git".into()));
            script.steps.extend(steps.into_iter().flatten());
            script
        };
        let pattern = if file_name.is_empty() { &find.glob } else { file_name };
        let claims = match (pattern.as_str(), context.supplies.claims.get(name)) {
            ("", _) if find.command.is_empty() => self.is_named,
            ("", Some(claims)) => *claims,
            ("", None) => {
                let steps = vec![step(name, "discover", &find.command, &find.args)];
                return Ok(self.after(with_steps(script(context, Tool::Discovery, self.options), steps)));
            }
            (pattern, _) => {
                let pattern = path::join(&patterns::literal(&context.folder.path), pattern.trim_start_matches('/'))?;
                !patterns::expand(context.snapshot, &pattern)?.is_empty()
            }
        };
        if !claims {
            return Ok(Claim::No);
        }
        let phases = [("init", &plugin.init), ("generate", &plugin.generate)];
        let steps = phases.map(|(phase, it)| step(name, phase, &it.command, &it.args));
        Ok(Claim::Yes(with_steps(self.generation(plugin.provide_git_creds)?, steps.into()).into()))
    }

    fn as_sidecar(&self) -> Result<Claim> {
        let Self { context, name, .. } = *self;
        let Some(Some(sidecar)) = context.supplies.sidecars.get(name) else {
            return Ok(Claim::After(Planned::Introduction(name.to_owned()).into()));
        };
        let sent = |mut script: Script| {
            script.sidecar = Some(sidecar.clone());
            script
        };
        let claims = if sidecar.traits.discovers { context.supplies.claims.get(name) } else { Some(&self.is_named) };
        Ok(match claims {
            None => self.after(sent(script(context, Tool::Discovery, self.options))),
            Some(false) => Claim::No,
            Some(true) => Claim::Yes(sent(self.generation(sidecar.traits.wants_git_credentials)?).into()),
        })
    }

    fn after(&self, discovery: Script) -> Claim {
        Claim::After(Planned::Discovery { plugin: self.name.to_owned(), recipe: Recipe::Script(discovery) }.into())
    }

    fn generation(&self, wants_git_credentials: bool) -> Result<Script> {
        let Self { context, options, name, .. } = *self;
        if wants_git_credentials {
            return Err(Failure::unsupported("provideGitCreds").about(format_args!("the plugin {name}")));
        }
        let mut environment = context.environment.clone();
        let (version, apis) =
            context.request.capabilities.as_ref().map_or(("", &[][..]), |it| (&it.kube_version, &it.api_versions));
        let version = if version.is_empty() { "" } else { capabilities::numbers(version)? };
        environment.0.extend([("KUBE_VERSION".into(), version.into()), ("KUBE_API_VERSIONS".into(), apis.join(","))]);
        Ok(script(&Context { environment, ..context.clone() }, Tool::Plugin, options))
    }
}

fn script(context: &Context, tool: Tool, options: Option<&Options>) -> Script {
    let mut script = Script::new(tool, context.snapshot, &context.folder);
    context.prepare_for_plugins(&mut script);
    let Some(Options { env, parameters, .. }) = options else { return script };
    // The prefixes keep an application from setting PATH or LD_PRELOAD.
    let own = env.iter().map(|it| (format!("ARGOCD_ENV_{}", it.name), context.environment.substitute(&it.value)));
    script.variables.extend(own);
    let all = if parameters.is_empty() { Value::Null } else { parameters.as_slice().into() };
    script.variables.push(("ARGOCD_APP_PARAMETERS".into(), all.to_string()));
    for parameter in parameters {
        let entries = parameter["map"].as_object().into_iter().flatten().map(|(key, value)| (format!("_{key}"), value));
        let elements = items(&parameter["array"]).iter().enumerate().map(|(index, value)| (format!("_{index}"), value));
        let whole = parameter.get("string").map(|value| (String::new(), value));
        for (suffix, value) in whole.into_iter().chain(entries).chain(elements) {
            let name = format!("PARAM_{}{suffix}", text(&parameter["name"])).to_uppercase();
            script.variables.push((name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), scalar(value)));
        }
    }
    script
}

fn step(plugin: &str, phase: &str, command: &[String], arguments: &[String]) -> Option<Step> {
    let (program, first) = command.split_first()?;
    Some(Step {
        title: format!("the plugin {plugin}: {phase}"),
        program: program.clone(),
        arguments: [first, arguments].concat(),
    })
}
