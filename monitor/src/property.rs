//! Monitors for properties that a protocol cannot state. Each is a function of the events so far.
//!
//! | Module | Checks | Cargo feature, on by default |
//! |---|---|---|
//! | `ltl` | the order of propositions, messages and locks across the whole program | `property` |
//! | `lock_order` | deadlocks that the program's locking has, or could have on another run | `property` |
//! | `hml` | the data in one thread's messages | `property` |
//! | `timed` | signals and their deadlines | `timed` |

#[cfg(feature = "property")]
#[doc(inline)]
pub use protoll_property::{hml, lock_order, ltl};
#[cfg(feature = "timed")]
#[doc(inline)]
pub use protoll_timed::timed;

#[cfg(feature = "property")]
impl crate::Session {
    /// Starts checking more formulas at the next event, on the first inline
    /// [`LtlMonitor`](ltl::LtlMonitor), or else the first outline one. It is an
    /// error if there is none.
    ///
    /// ```
    /// use protoll_monitor::Session;
    /// use protoll_monitor::property::ltl::{Ltl, LtlMonitor};
    ///
    /// let session = Session::unchecked().inline(LtlMonitor::new()).build()?;
    /// session.add_formulas(&Ltl::parse("served: F done(17);")?)?;
    /// assert!(session.finish().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add_formulas(&self, formulas: &ltl::Ltl) -> Result<(), crate::Error> {
        self.give_formulas(formulas.op())
    }
}
