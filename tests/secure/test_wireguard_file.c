#include "testing.h"

#include <tare/wireguard.h>

#define KEY_1 "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="
#define KEY_2 "AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI="
#define INTERFACE "[Interface]\nPrivateKey = " KEY_1 "\n"
#define PEER "[Peer]\nPublicKey = " KEY_2 "\n"

static tare_wireguard_file file;

static tare_status parse(const char *text) {
    static uint8_t bytes[TARE_WIREGUARD_FILE_SIZE(2, 5)];
    tare_memory memory = TARE_MEMORY(bytes);
    return tare_wireguard_parse(tare_text(text), &memory, &file);
}

static void refused(const char *text, const char *expected) {
    char said[160];
    assert_true(parse(text) != TARE_OK);
    snprintf(said, sizeof said, "%u: %.*s %s", (unsigned)file.line, (int)file.key.size,
             (const char *)file.key.data, file.fault);
    assert_text(tare_slice_first(tare_text(said), strlen(expected)), expected);
}

TEST(a_file_is_read_however_it_was_saved) {
    assert_ok(parse(
        "\xef\xbb\xbf# Hub\r\n\r\n[peer] # first\r\npublickey=" KEY_1 "\r\n"
        "; old\n [INTERFACE]\n\tPrivateKey\t= " KEY_2 " # mine\nAddress = 10.7.0.2/24, fd07::2/64\n"
        "ListenPort = 51820\nMTU = 1280\nTable = auto\nFwMark = off\nSaveConfig = true\n" PEER
        "PresharedKey = " KEY_1 "\nAllowedIPs = 10.7.0.0/24,\nAllowedIPs = 10.9.0.1 ::/0\n"
        "Endpoint = [2001:db8::1]:7\nPersistentKeepalive = 25"));
    const tare_wireguard_peer *peer = &file.config.peers[1];
    assert_true(file.port == 51820 && file.config.mtu == 1280 && file.routes);
    assert_true(file.config.private_key[31] == 2 && file.config.peer_count == 2);
    assert_true(file.address_count == 2 && file.addresses[0].address.bytes[3] == 2 &&
                file.addresses[1].bits == 64);
    assert_true(file.config.peers[0].allowed_count == 0 &&
                file.config.peers[0].preshared_key[0] == 0);
    assert_true(peer->public_key[0] == 2 && peer->preshared_key[31] == 1 &&
                peer->keep_alive_s == 25);
    assert_true(peer->allowed_count == 3 && peer->allowed[1].bits == 32 &&
                peer->allowed[2].bits == 0);
    assert_text(peer->host, "[2001:db8::1]");
    assert_int_equal(peer->port, 7);
    assert_ok(parse(INTERFACE "Address = 10.7.0.2\nTable = Off\n" PEER "Endpoint = vpn.example:1"));
    assert_false(file.routes);
}

TEST(what_would_change_the_host_is_refused_by_name) {
    refused(INTERFACE "PostUp = iptables -A FORWARD", "3: PostUp would run a command");
    refused(INTERFACE "preup = true", "3: preup would run a command");
    refused(INTERFACE "PreDown = true", "3: PreDown would run a command");
    refused(INTERFACE "PostDown = true", "3: PostDown would run a command");
    refused(INTERFACE "\nDNS = 10.7.0.1", "4: DNS would change the host's DNS");
    refused(INTERFACE "Table = 1234", "3: Table would need routing rules");
    refused(INTERFACE "FwMark = 0x10", "3: FwMark would need routing rules");
    assert_status(parse(INTERFACE "DNS = 10.7.0.1"), TARE_ERROR_DENIED);
}

TEST(a_fault_names_its_line_and_never_a_secret) {
    refused("", "0: [Interface] is missing");
    refused("[Interface]\n" KEY_1, "2: this is no key");
    refused("[Interface]\nPrivateKey " KEY_1, "2: this is no key");
    refused("[Interface]\nPrivateKey = AQEB", "2: PrivateKey takes a key");
    refused("\n[Interface]\n" PEER, "2: PrivateKey is missing");
    refused(INTERFACE "[Peer]\n", "3: PublicKey is missing");
    refused(INTERFACE "PrivateKey = " KEY_1, "3: PrivateKey is given twice");
    refused(INTERFACE INTERFACE, "3: [Interface] is given twice");
    refused(INTERFACE PEER PEER, "0: PublicKey is the same for two peers");
    refused(INTERFACE "[Pear]", "3: [Pear] is neither");
    refused("MTU = 1400", "1: MTU belongs under [Interface]");
    refused(INTERFACE "Endpoint = a:1", "3: Endpoint belongs under [Peer]");
    refused(INTERFACE "ListenPort = 65536", "3: ListenPort takes a port");
    refused(INTERFACE "Address = 10.0.0.1/33", "3: Address takes networks");
    refused(INTERFACE "Address = ::1 ::2 ::3 ::4 ::5 ::6 ::7 ::8 ::9 ::a ::b ::c ::d ::e",
            "0: the file needs more memory");
    refused(INTERFACE PEER "Endpoint = vpn.example", "5: Endpoint takes HOST:PORT");
    refused(INTERFACE PEER "Endpoint = 2001:db8::1:7", "5: Endpoint takes HOST:PORT");
    refused(INTERFACE PEER "Endpoint =", "5: Endpoint takes HOST:PORT");
}

TEST(the_limits_are_kept) {
    static char text[1 << 15];
    int size = sprintf(text, INTERFACE);
    for (int i = 0; i <= TARE_WIREGUARD_LIMIT; i++) {
        size += sprintf(text + size, PEER);
    }
    refused(text, "515: [Peer] makes more than 256 peers");
    size = sprintf(text, INTERFACE PEER "AllowedIPs =");
    for (int i = 0; i <= TARE_WIREGUARD_LIMIT; i++) {
        size += sprintf(text + size, " ::1");
    }
    refused(text, "5: AllowedIPs makes more than 256 networks");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_read_however_it_was_saved),
        cmocka_unit_test(what_would_change_the_host_is_refused_by_name),
        cmocka_unit_test(a_fault_names_its_line_and_never_a_secret),
        cmocka_unit_test(the_limits_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
