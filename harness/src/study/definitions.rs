//! What a plan's variants are, and which of them each cell has.

use super::variant::{Code, Custom, Variant, built_in, check_names, repeats_baseline};
use super::{Cell, Matrix, Plan, Program};
use anyhow::{Result, bail, ensure};
use protoll_kernels::{self as kernels, Part, Transport, Workload};

impl Plan {
    /// Refuses definitions that make no sense.
    pub(super) fn check_definitions(&self) -> Result<()> {
        check_names("variant", self.custom.keys(), |name| built_in(name).is_some())?;
        check_names("workload", self.own.keys(), |name| name.parse::<Workload>().is_ok())?;
        for (name, own) in &self.own {
            check_names("variant", &own.variants, repeats_baseline)?;
            ensure!(!own.variants.is_empty(), "the workload `{name}` needs a variant");
            if let Some(odd) = own.background.iter().find(|it| !own.variants.contains(it)) {
                bail!("the workload `{name}` has no variant `{odd}`");
            }
        }
        self.custom.iter().try_for_each(|(name, custom)| self.check_custom(name, custom))
    }

    fn check_custom(&self, name: &str, custom: &Custom) -> Result<()> {
        let Custom { code, base, check, .. } = custom;
        ensure!(
            *code != Some(Code::Channels) || *custom == Custom { code: *code, ..Custom::default() },
            "`{name}` brings channels of its own, so nothing can be attached to them"
        );
        ensure!(code.is_none() || base.is_none(), "`{name}` is a checker, and has no `base`");
        if let Some(base) = base {
            let has_session =
                built_in(base).is_some_and(|it| matches!(it.transport, Transport::Session));
            let is_checker = self.custom.get(base).is_some_and(|it| it.code == Some(Code::Checker));
            ensure!(
                has_session || is_checker || base == "baseline" && custom.only_wraps(),
                "the base of `{name}` is `{base}`: expected a built-in variant on protoll's \
                 channels, such as monitored, or a benchmark's checker"
            );
        }
        for file in check {
            kernels::Language::of(file)?;
        }
        Ok(())
    }

    /// A variant that the built-in workloads can have.
    pub(super) fn variant(&self, name: &str) -> Option<Variant> {
        let (part, background) = match self.custom.get(name) {
            None => built_in(name).map(|found| (found.part, found.works_in_background()))?,
            Some(Custom { code: Some(Code::Channels), .. }) => (Part::Alternative, false),
            Some(custom) if custom.base() == "baseline" => (Part::Alternative, false),
            Some(Custom { base, outline, record, .. }) => {
                let base = base.as_ref().and_then(|base| self.variant(base));
                (Part::Monitor, *outline || *record || base.is_some_and(|base| base.background))
            }
        };
        let custom = self.custom.keys().position(|key| key == name);
        let is_wrapped = self.custom.get(name).is_some_and(|it| !it.wrap.is_empty());
        Some(Variant { name: name.to_owned(), part, background, is_wrapped, custom })
    }

    /// Those of a matrix's variants that a cell can have.
    pub(super) fn variants_of(&self, matrix: &Matrix, cell: &Cell) -> Vec<Variant> {
        let listed = matrix.variants.iter().filter_map(|name| self.variant(name));
        let Some(own) = self.own.get(&cell.workload) else {
            let is_pooled = cell.workload.parse().is_ok_and(Workload::has_a_thread_each);
            return listed.filter(|variant| is_pooled || variant.part != Part::Reference).collect();
        };
        // A list that names none of the workload's own variants asks for all of them.
        let is_listed = |name: &String| matrix.variants.contains(name);
        let is_chosen = own.variants.iter().any(|name| is_listed(name) && name != "baseline");
        let all = own.variants.iter().enumerate().map(|(index, name)| Variant {
            name: name.clone(),
            part: if index == 0 { Part::Baseline } else { Part::Alternative },
            background: own.background.contains(name),
            is_wrapped: false,
            custom: Some(index),
        });
        let wanted =
            all.filter(|it| !is_chosen || it.part == Part::Baseline || is_listed(&it.name));
        // No cost can be planted in a command.
        let is_command = self.command(&cell.workload, None).is_some();
        let fits =
            |it: &Variant| repeats_baseline(&it.name) && (it.part == Part::Control || !is_command);
        wanted.chain(listed.filter(fits)).collect()
    }

    /// A workload's command of this name, or else its baseline.
    pub(super) fn command(&self, workload: &str, name: Option<&str>) -> Option<&Program> {
        let all = || self.commands.iter().filter(|it| it.workload.as_deref() == Some(workload));
        all().find(|it| Some(&*it.name) == name).or(all().next())
    }
}
