/* Linked into the static Linux binary by scripts/release.
 *
 * A static glibc has the "files" and "dns" sources built in. For any other that nsswitch.conf names,
 * such as "myhostname", it loads the machine's own module and C library, and crashes
 * (rust-lang/rust#100711). So the binary does not go by nsswitch.conf, as one built on musl does not.
 */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_sources(void) {
    __nss_configure_lookup("hosts", "files dns");
    /* Read for the home folder when HOME is not set. */
    __nss_configure_lookup("passwd", "files");
}
