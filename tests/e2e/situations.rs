//! A test for each of the situations in `tests/support`.

use crate::support::situations::prove;

mod absences {
    use super::prove;
    test_support::absence_tests!();
}

mod batch {
    use super::prove;
    test_support::batch_tests!();
}

mod causes {
    use super::prove;
    test_support::cause_tests!();
}

mod consul {
    use super::prove;
    test_support::consul_tests!();
}

mod rivals {
    use super::prove;
    test_support::rival_tests!();
}

mod service {
    use super::prove;
    test_support::service_tests!();
}

mod system {
    use super::prove;
    test_support::system_tests!();
}

mod groups {
    use super::prove;
    test_support::group_tests!();
}
