//! Which plugin renders a source, and with what environment. A plugin may read anything, so it gets the whole commit.

use argosy_model::source::Plugin as Options;
use serde_json::Value;

use super::{Context, Plan, Planned, capabilities, items, patterns, scalar, text};
use crate::failure::{Failure, Result};
use crate::plugins::{Discover, Plugin};
use crate::recipe::{Recipe, Script, Step, Tool};
use crate::tree::path;

/// `None` if the source has no `plugin` field and no plugin claims it.
pub(super) fn plan(context: &Context, options: Option<&Options>) -> Result<Option<Planned>> {
    let wanted = options.map_or("", |options| &options.name);
    for (name, plugin) in context.plugins.iter().filter(|(name, _)| wanted.is_empty() || *name == wanted) {
        let Discover { file_name, find } = &plugin.discover;
        let pattern = if file_name.is_empty() { &find.glob } else { file_name };
        let claims = match (pattern.as_str(), context.supplies.claims.get(name)) {
            ("", _) if find.command.is_empty() => !wanted.is_empty(),
            ("", Some(claims)) => *claims,
            ("", None) => {
                let mut script = script(context, Tool::Discovery, options);
                script.steps.extend(step(name, "discover", &find.command, &find.args));
                return Ok(Some(Planned::Discovery { plugin: name.clone(), recipe: Recipe::Script(script) }));
            }
            (pattern, _) => {
                let pattern = path::join(&patterns::literal(&context.folder.path), pattern.trim_start_matches('/'))?;
                !patterns::expand(context.snapshot, &pattern)?.is_empty()
            }
        };
        if claims {
            return generate(context, name, plugin, options).map(|plan| Some(Planned::Ready(plan)));
        }
    }
    match wanted {
        _ if options.is_none() => Ok(None),
        "" => Err(Failure::invalid("no plugin's discovery rules match the source")),
        _ if context.plugins.contains_key(wanted) => {
            Err(Failure::invalid(format!("the discovery rules of the plugin {wanted} do not match the source")))
        }
        _ => Err(Failure::invalid(format!("there is no plugin {wanted:?} in --plugin-dir"))),
    }
}

fn generate(context: &Context, name: &str, plugin: &Plugin, options: Option<&Options>) -> Result<Plan> {
    if plugin.provide_git_creds {
        return Err(Failure::unsupported("provideGitCreds").about(format_args!("the plugin {name}")));
    }
    let mut environment = context.environment.clone();
    let (version, apis) =
        context.request.capabilities.as_ref().map_or(("", &[][..]), |it| (&it.kube_version, &it.api_versions));
    let version = if version.is_empty() { "" } else { capabilities::numbers(version)? };
    environment.0.extend([("KUBE_VERSION".into(), version.into()), ("KUBE_API_VERSIONS".into(), apis.join(","))]);
    let mut script = script(&Context { environment, ..context.clone() }, Tool::Plugin, options);
    script.steps.extend(step(name, "init", &plugin.init.command, &plugin.init.args));
    script.steps.extend(step(name, "generate", &plugin.generate.command, &plugin.generate.args));
    Ok(Plan { recipe: Recipe::Script(script), uses_capabilities: true })
}

fn script(context: &Context, tool: Tool, options: Option<&Options>) -> Script {
    let mut script = Script::new(tool, context.snapshot, &context.folder);
    context.prepare_for_plugins(&mut script);
    // A plugin is the operator's, and may clone as the operator has set it up to.
    script.variables.push(("GIT_ALLOW_PROTOCOL".into(), "https:http:ssh:git".into()));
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
