package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Home is the home folder of a program whose environment names no other. It starts empty.
const Home = "/sandbox-home"

// systemPaths are what programs need in order to run, look up names and check certificates.
// The rest of /etc is left out, because services keep their secrets there.
var systemPaths = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /nix/store /home/linuxbrew/.linuxbrew /sys/devices/system/cpu
	/etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/localtime /etc/timezone /etc/os-release /etc/passwd /etc/group
	/etc/resolv.conf /etc/hosts /etc/host.conf /etc/gai.conf /etc/nsswitch.conf /etc/services /etc/protocols /etc/mime.types /etc/fonts
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem
	/etc/pki/tls/openssl.cnf /etc/crypto-policies /etc/npmrc /etc/pip.conf /etc/uv`)

// launcherSettings gives, for each launcher, the file in the user's home that says which registry to fetch packages
// from.
var launcherSettings = map[string]string{
	"npx": ".npmrc", "npm": ".npmrc", "pnpm": ".npmrc", "pnpx": ".npmrc", "bunx": ".npmrc",
	"uvx": ".config/uv/uv.toml", "uv": ".config/uv/uv.toml", "pipx": ".config/pip/pip.conf",
}

// settingsVariables gives, for each of those files, the variable that makes its launcher read it from another place.
var settingsVariables = map[string]string{
	".npmrc": "NPM_CONFIG_USERCONFIG", ".config/uv/uv.toml": "UV_CONFIG_FILE", ".config/pip/pip.conf": "PIP_CONFIG_FILE",
}

// variable returns the value of one of the program's environment variables, or "". The last entry wins.
func (p Program) variable(name string) string {
	for _, entry := range slices.Backward(p.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// withDefaultVariables adds HOME and PATH if they are missing, since launchers such as npx need both.
func withDefaultVariables(p Program) []string {
	env := slices.Clone(p.Env)
	if p.variable("HOME") == "" {
		env = append(env, "HOME="+Home)
	}
	if settings, inHome := settingsOfLauncher(p); p.KeptHome != "" && settings != "" && p.variable(settingsVariables[inHome]) == "" {
		if _, err := os.Stat(settings); err == nil {
			env = append(env, settingsVariables[inHome]+"="+settings)
		}
	}
	if p.variable("PATH") == "" {
		folders := []string{filepath.Dir(p.Path)}
		if interpreter := interpreterOf(p.Path, filepath.Dir(p.Path)+":"+os.Getenv("PATH")); interpreter != "" {
			folders = append(folders, filepath.Dir(interpreter))
		}
		env = append(env, "PATH="+strings.Join(slices.Compact(folders), ":")+":/usr/local/bin:/usr/bin:/bin")
	}
	return env
}

// defaultGrants infers what an ordinary server needs from its path, its arguments and its environment.
func defaultGrants(p Program, workingDir string) []grant {
	grants := slices.Concat(readable(systemPaths...), codeGrants(p.Path), argumentGrants(p, workingDir), variableGrants(p))
	grants = append(grants, grant{path: workingDir, access: empty})
	grants = append(grants, packageGrants(workingDir)...)
	if p.Dir != "" && !isShared(workingDir) {
		grants = append(grants, grant{path: workingDir, access: readWithScratch})
	}
	if interpreter := interpreterOf(p.Path, p.variable("PATH")); interpreter != "" {
		grants = append(grants, codeGrants(interpreter)...)
	}
	if settings, _ := settingsOfLauncher(p); settings != "" {
		grants = append(grants, readable(settings)...)
	}
	return grants
}

// settingsOfLauncher returns the absolute path of the program's file in launcherSettings, and its path within the home
// folder. Both are "" if the program is not a known launcher.
func settingsOfLauncher(p Program) (path, inHome string) {
	home, err := os.UserHomeDir()
	inHome = launcherSettings[filepath.Base(p.Path)]
	if err != nil || inHome == "" {
		return "", ""
	}
	return filepath.Join(home, inHome), inHome
}

// homeFlags returns the flags that create Home, with a link to the launcher's settings. A kept home gets no link, because
// an earlier process may have left anything in its way; a variable names the settings instead.
func homeFlags(p Program) ([]string, error) {
	if p.KeptHome != "" {
		return []string{"--bind", p.KeptHome, Home}, os.MkdirAll(p.KeptHome, 0o700)
	}
	flags := []string{"--tmpfs", Home}
	if settings, inHome := settingsOfLauncher(p); settings != "" {
		flags = append(flags, "--symlink", settings, filepath.Join(Home, inHome))
	}
	return flags, nil
}

func readable(paths ...string) (grants []grant) {
	for _, path := range paths {
		grants = append(grants, grant{path: path, access: read})
	}
	return grants
}

// variableGrants lets a program read the paths in its environment, such as a certificate or a library. For a home,
// temporary or working directory, it gets an empty folder in place of the real one.
func variableGrants(p Program) (grants []grant) {
	for _, entry := range p.Env {
		name, value, _ := strings.Cut(entry, "=")
		for _, path := range filepath.SplitList(value) {
			switch {
			case !filepath.IsAbs(path):
			case name == "HOME" || name == "TMPDIR" || name == "PWD" || strings.HasPrefix(name, "XDG_"):
				grants = append(grants, grant{path: path, access: empty})
			case name == "PATH":
				grants = append(grants, installationGrants(path)...)
			case !isShared(path):
				grants = append(grants, readable(path)...)
			}
		}
	}
	return grants
}

// isShared reports whether a folder holds many programs' files, as /etc and a home folder do. Such a folder is never
// granted as one program's code.
func isShared(path string) bool {
	if resolved, _, err := resolve(path); err == nil {
		path = resolved
	}
	home, _ := os.UserHomeDir()
	if resolved, _, err := resolve(home); err == nil {
		home = resolved
	}
	shared := strings.Fields("/ /etc /home /root /mnt /media /opt /run /srv /sys /tmp /var /var/lib /var/tmp")
	return slices.Contains(shared, path) || within(home, path) || path == filepath.Clean(os.TempDir())
}
