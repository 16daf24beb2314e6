package gce

import (
	"cmp"
	"context"
	"net/http"

	compute "cloud.google.com/go/compute/apiv1"
	"google.golang.org/api/cloudkms/v1"
	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"
	"google.golang.org/api/option"
	"google.golang.org/api/secretmanager/v1"
	"google.golang.org/api/storage/v1"
)

// clients share one HTTP client and hold nothing else that needs closing.
type clients struct {
	computeURL string

	addresses        *compute.AddressesClient
	backendServices  *compute.RegionBackendServicesClient
	disks            *compute.DisksClient
	firewalls        *compute.FirewallsClient
	forwardingRules  *compute.ForwardingRulesClient
	healthChecks     *compute.RegionHealthChecksClient
	images           *compute.ImagesClient
	instanceGroups   *compute.InstanceGroupsClient
	instances        *compute.InstancesClient
	managedGroups    *compute.InstanceGroupManagersClient
	networks         *compute.NetworksClient
	routers          *compute.RoutersClient
	routes           *compute.RoutesClient
	subnetworks      *compute.SubnetworksClient
	templates        *compute.InstanceTemplatesClient
	globalOperations *compute.GlobalOperationsClient
	regionOperations *compute.RegionOperationsClient
	zoneOperations   *compute.ZoneOperationsClient

	iam             *iam.Service
	kms             *cloudkms.Service
	resourceManager *cloudresourcemanager.Service
	secretManager   *secretmanager.Service
	storage         *storage.Service
}

func newClients(client *http.Client, endpoint string) (clients, error) {
	c := clients{computeURL: cmp.Or(endpoint, "https://compute.googleapis.com")}
	o := []option.ClientOption{option.WithHTTPClient(client), option.WithEndpoint(c.computeURL)}
	others := []option.ClientOption{option.WithHTTPClient(client)}
	if endpoint != "" {
		others = append(others, option.WithEndpoint(endpoint+"/"))
	}
	err := cmp.Or(
		connect(&c.addresses, compute.NewAddressesRESTClient, o),
		connect(&c.backendServices, compute.NewRegionBackendServicesRESTClient, o),
		connect(&c.disks, compute.NewDisksRESTClient, o),
		connect(&c.firewalls, compute.NewFirewallsRESTClient, o),
		connect(&c.forwardingRules, compute.NewForwardingRulesRESTClient, o),
		connect(&c.healthChecks, compute.NewRegionHealthChecksRESTClient, o),
		connect(&c.images, compute.NewImagesRESTClient, o),
		connect(&c.instanceGroups, compute.NewInstanceGroupsRESTClient, o),
		connect(&c.instances, compute.NewInstancesRESTClient, o),
		connect(&c.managedGroups, compute.NewInstanceGroupManagersRESTClient, o),
		connect(&c.networks, compute.NewNetworksRESTClient, o),
		connect(&c.routers, compute.NewRoutersRESTClient, o),
		connect(&c.routes, compute.NewRoutesRESTClient, o),
		connect(&c.subnetworks, compute.NewSubnetworksRESTClient, o),
		connect(&c.templates, compute.NewInstanceTemplatesRESTClient, o),
		connect(&c.globalOperations, compute.NewGlobalOperationsRESTClient, o),
		connect(&c.regionOperations, compute.NewRegionOperationsRESTClient, o),
		connect(&c.zoneOperations, compute.NewZoneOperationsRESTClient, o),
		connect(&c.iam, iam.NewService, others),
		connect(&c.kms, cloudkms.NewService, others),
		connect(&c.resourceManager, cloudresourcemanager.NewService, others),
		connect(&c.secretManager, secretmanager.NewService, others),
		connect(&c.storage, storage.NewService, []option.ClientOption{
			option.WithHTTPClient(client), option.WithEndpoint(cmp.Or(endpoint, "https://storage.googleapis.com") + "/storage/v1/"),
		}),
	)
	return c, err
}

func connect[C any](client *C, open func(context.Context, ...option.ClientOption) (C, error), o []option.ClientOption) (err error) {
	*client, err = open(context.Background(), o...)
	return err
}
