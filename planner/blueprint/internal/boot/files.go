package boot

import "strconv"

const (
	encryptionFile = configDir + "/encryption.yaml"
	admissionFile  = configDir + "/admission.yaml"
)

// files returns the files of a control-plane machine, by path.
func (c Cluster) files() map[string]string {
	files := map[string]string{
		encryptionFile: document(c.Formulas, object{
			"apiVersion": "apiserver.config.k8s.io/v1",
			"kind":       "EncryptionConfiguration",
			"resources": []object{{
				"resources": []string{"secrets"},
				"providers": []object{{"secretbox": object{"keys": []object{{"name": "key1", "secret": "@ENCRYPTION_KEY@"}}}}},
			}},
		}),
		// A pod on its machine's network could read that machine's secrets, which baseline rules out.
		admissionFile: document(c.Formulas, object{
			"apiVersion": "apiserver.config.k8s.io/v1",
			"kind":       "AdmissionConfiguration",
			"plugins": []object{{"name": "PodSecurity", "configuration": object{
				"apiVersion": "pod-security.admission.config.k8s.io/v1",
				"kind":       "PodSecurityConfiguration",
				"defaults":   object{"enforce": "baseline", "warn": "baseline"},
				"exemptions": object{"namespaces": []string{"kube-system"}},
			}}},
		}),
	}
	// Each talks to its own machine's API server, and so never depends on a balancer.
	server := object{"server": "https://127.0.0.1:" + strconv.Itoa(APIPort), "certificate-authority": pkiDir + "/ca.crt"}
	for _, name := range []string{"controller-manager", "scheduler", "kubelet"} {
		files[kubernetesDir+"/"+name+".conf"] = document(c.Formulas, object{
			"apiVersion":      "v1",
			"kind":            "Config",
			"clusters":        []object{{"name": "local", "cluster": server}},
			"contexts":        []object{{"name": "local", "context": object{"cluster": "local", "user": name}}},
			"current-context": "local",
			"users": []object{{"name": name, "user": object{
				"client-certificate": pkiDir + "/" + name + ".crt", "client-key": pkiDir + "/" + name + ".key",
			}}},
		})
	}
	return files
}
